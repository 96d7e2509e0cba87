# The image that the Dockerfile builds, in a registry of yours. Required.
image: ""
imagePullSecrets: []

# etcd://HOST:PORT,... or etcds://. Required.
meta: ""
# An s3://, gs:// or azblob:// URL. Required.
bucket: ""
# A quicker bucket for the logs.
logBucket: ""

# A Secret whose keys become variables on every node: BASALT_CLUSTER_SECRET, BASALT_ADMIN_KEY, and any credentials
# of the bucket. Required.
secret: ""
# A Secret with ca.crt, tls.crt and tls.key, for an etcd that wants client certificates.
metaTLSSecret: ""

# Keys cross the network only under TLS, so one of these is required.
tls:
  # A Secret of the type kubernetes.io/tls.
  secret: ""
  # True if an ingress or a mesh ends TLS.
  behindProxy: false

service:
  type: ClusterIP

# For a cloud identity. Aggregators run as RELEASE-controller, and the other nodes as RELEASE.
serviceAccountAnnotations: {}
# More variables for every node, such as {BASALT_LOG_FORMAT: json}.
env: {}

# Each group takes replicas, cache, resources, nodeSelector, tolerations and affinity.
tailers:
  replicas: 2
  cache: 20GiB
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 4Gi}
aggregators:
  replicas: 2
  cache: 20GiB
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 4Gi}
# Those of the engine main.
leaves:
  replicas: 2
  cache: 20GiB
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 8Gi}
# A node of TYPE = S of any other engine. M, L and XL have 2, 4 and 8 times its resources.
engines:
  cache: 20GiB
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {cpu: "1", memory: 4Gi}
