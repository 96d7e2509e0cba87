# The least that an installation needs.
image: registry.example.com/basalt:latest
meta: etcd://etcd:2379
bucket: s3://example-bucket/basalt?region=us-east-1
secret: basalt
tls:
  secret: basalt-tls
