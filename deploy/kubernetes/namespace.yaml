apiVersion: v1
kind: Namespace
metadata:
  name: troika
  labels: {pod-security.kubernetes.io/enforce: restricted}
