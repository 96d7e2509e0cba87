apiVersion: v2
name: basalt
description: A Basalt cluster on your etcd and object store, whose engines are made and scaled by SQL
type: application
version: 0.1.0
# Engines number their nodes by the label apps.kubernetes.io/pod-index.
kubeVersion: ">=1.28.0-0"
