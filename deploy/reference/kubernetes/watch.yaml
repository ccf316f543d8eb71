apiVersion: apps/v1
kind: Deployment
metadata:
  name: watch
spec:
  # Two must not overlap, since each would have a budget of its own.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: watch }
  template:
    metadata:
      labels: { app: watch }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: watch
          image: espalier
          args: [watch, --label=espalier, --runs=4, --max-usd=50]
          envFrom:
            - configMapRef: { name: espalier }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            - { name: home, mountPath: /var/lib/espalier }
      volumes:
        - name: secrets
          secret:
            secretName: secrets
            items:
              - { key: ESPALIER_DATABASE_URL, path: ESPALIER_DATABASE_URL }
              - { key: GIT_TOKEN, path: GIT_TOKEN }
              - { key: FORGE_TOKEN, path: FORGE_TOKEN }
        - { name: tmp, emptyDir: {} }
        - { name: home, emptyDir: {} }
