apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 660
      # An unmasked /proc is allowed only in a user namespace.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: espalier
          args: [worker, --runs=4, --host=0.0.0.0, --port=9464, --drain-seconds=600]
          envFrom:
            - configMapRef: { name: espalier }
          ports:
            - { name: metrics, containerPort: 9464 }
          # Cloning and PROJECT_SETUP get ten minutes.
          startupProbe:
            httpGet: { path: /healthz, port: 9464 }
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: 9464 }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: 9464 }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            # bubblewrap must create namespaces, mount in them, and mount a new /proc.
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
            procMount: Unmasked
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
              - { key: ANTHROPIC_API_KEY, path: ANTHROPIC_API_KEY }
              - { key: OPENAI_API_KEY, path: OPENAI_API_KEY }
        - { name: tmp, emptyDir: {} }
        - { name: home, emptyDir: {} }
---
# Give this label to the namespace of your Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: { app: worker }
  ingress:
    - ports:
        - { port: 9464 }
      from:
        - namespaceSelector:
            matchLabels: { espalier-metrics: allowed }
