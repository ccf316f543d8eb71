apiVersion: apps/v1
kind: Deployment
metadata:
  name: hindsight
spec:
  # Two servers must not share the worker id in hindsight.env.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: hindsight }
  template:
    metadata:
      labels: { app: hindsight }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10002
        runAsGroup: 10002
        fsGroup: 10002
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: hindsight
          image: espalier-hindsight
          envFrom:
            - configMapRef: { name: hindsight }
          ports:
            - { containerPort: 8888 }
          startupProbe:
            httpGet: { path: /health/live, port: 8888 }
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /health/live, port: 8888 }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /health, port: 8888 }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: secrets
          secret:
            secretName: secrets
            items:
              - { key: HINDSIGHT_DATABASE_URL, path: HINDSIGHT_DATABASE_URL }
              - { key: HINDSIGHT_API_KEY, path: HINDSIGHT_API_KEY }
              - { key: HINDSIGHT_LLM_API_KEY, path: HINDSIGHT_LLM_API_KEY }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: hindsight
spec:
  selector: { app: hindsight }
  ports:
    - { port: 8888 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hindsight
spec:
  podSelector:
    matchLabels: { app: hindsight }
  ingress:
    - ports:
        - { port: 8888 }
      from:
        - podSelector:
            matchExpressions:
              - { key: app, operator: In, values: [worker, ui] }
