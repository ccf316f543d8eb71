# It listens on the pod's loopback, so only `kubectl port-forward` reaches it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ui
spec:
  replicas: 1
  selector:
    matchLabels: { app: ui }
  template:
    metadata:
      labels: { app: ui }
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
        - name: ui
          image: espalier
          args: [ui, --detach, --pull, --port=7420]
          envFrom:
            - configMapRef: { name: espalier }
          readinessProbe:
            exec:
              command:
                - node
                - -e
                - "fetch('http://127.0.0.1:7420/').then((reply) => process.exit(reply.status === 401 ? 0 : 1))"
            timeoutSeconds: 10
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
              - { key: HINDSIGHT_URL, path: HINDSIGHT_URL }
              - { key: HINDSIGHT_API_KEY, path: HINDSIGHT_API_KEY }
              - { key: GIT_TOKEN, path: GIT_TOKEN }
              - { key: ESPALIER_UI_TOKEN, path: ESPALIER_UI_TOKEN }
        - { name: tmp, emptyDir: {} }
        - { name: home, emptyDir: {} }
