apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: troika
resources: [namespace.yaml, server.yaml, access.yaml, network.yaml]
# The name stays the same, so that running servers reload a change.
configMapGenerator:
  - name: troika
    files: [config.yaml]
    options: {disableNameSuffixHash: true}
