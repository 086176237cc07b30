# Headpond as a service of its own. Both replicas take HTTP; they share the queues, and each
# takes over from the other. Needs Kubernetes 1.30 and the Secret "headpond" with the keys
# redis, mysql, ingest-token and admin-token: see docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headpond
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  # A wrong login or a missing grant ends the process within this time, and so halts a rollout.
  minReadySeconds: 15
  selector:
    matchLabels: {app: headpond}
  template:
    metadata:
      labels: {app: headpond}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8480"
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise add HEADPOND_* variables of its own.
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: headpond}
      containers:
        - name: headpond
          image: registry.example.com/headpond:1
          args:
            - run
            - --tables=orders,order_items
            - --listen=:8480
            - --redis-file=/etc/headpond/redis
            - --mysql-file=/etc/headpond/mysql
            - --ingest-token-file=/etc/headpond/ingest-token
            - --admin-token-file=/etc/headpond/admin-token
          ports:
            - {name: http, containerPort: 8480}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Not /readyz: a pod that starts while MySQL is down must still get entries.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every node has heard that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 768Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: headpond, mountPath: /etc/headpond, readOnly: true}
      volumes:
        - name: headpond
          secret: {secretName: headpond}
---
apiVersion: v1
kind: Service
metadata:
  name: headpond
spec:
  selector: {app: headpond}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headpond
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: headpond}
