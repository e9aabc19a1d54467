# A sandbox can reach nothing, and nothing can reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sandboxes}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: troika-sandbox}
  policyTypes: [Ingress, Egress]
---
# With `sandbox.network`, it can reach DNS and the public internet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sandboxes-with-network}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: troika-sandbox, troika.network: allowed}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
