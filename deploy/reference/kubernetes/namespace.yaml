apiVersion: v1
kind: Namespace
metadata:
  name: espalier
  labels:
    # The workers' sandbox needs more than "baseline" allows. The other pods meet "restricted".
    pod-security.kubernetes.io/enforce: privileged
---
# Nothing may connect to a pod unless another policy says so.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress]
