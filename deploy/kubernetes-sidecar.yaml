# catproxy beside an application, which connects to 127.0.0.1:6543 with its own login. Needs Kubernetes 1.29.
# Replace both images: build catproxy's from the Dockerfile and push it to your registry.
#
# Each pod has its own cache. A pod sees its own catalog changes at once, and other pods' within --max-staleness.
apiVersion: v1
kind: Secret
metadata:
  name: catproxy
stringData:
  # Optional: without it, catproxy reads the generation over the application's connections.
  catalog-dsn: postgres://catproxy:change-me@metadata.internal:5432/ducklake?sslmode=require
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sink
spec:
  selector:
    matchLabels:
      app: sink
  template:
    metadata:
      labels:
        app: sink
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9543"
    spec:
      # The application's own time to stop, and then --shutdown-timeout.
      terminationGracePeriodSeconds: 65
      initContainers:
        - name: catproxy
          image: registry.example.com/catproxy:latest
          # This makes it a sidecar: it starts before the application and stops after it.
          restartPolicy: Always
          env:
            - name: CATPROXY_UPSTREAM
              value: postgres://duckgres.internal:5432?sslmode=require
            - name: CATPROXY_CATALOG_DSN_FILE
              value: /run/secrets/catproxy/catalog-dsn
            - name: CATPROXY_LISTEN
              value: 127.0.0.1:6543
            # Open to the cluster, for probes and scrapes. It has no login: narrow it with a NetworkPolicy.
            - name: CATPROXY_ADMIN_LISTEN
              value: ":9543"
            # The application dials 127.0.0.1, which names no tenant.
            - name: CATPROXY_SNI
              value: upstream
            - name: CATPROXY_CACHE_SIZE
              value: 64MiB
            - name: CATPROXY_LOG_FORMAT
              value: json
          ports:
            - name: catproxy-admin
              containerPort: 9543
          # /healthz and not /readyz: an upstream outage is no reason to restart catproxy or hold the pod back.
          startupProbe:
            httpGet: {path: /healthz, port: 9543}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 9543}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 384Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: catproxy, mountPath: /run/secrets/catproxy, readOnly: true}
      containers:
        - name: sink
          image: registry.example.com/sink:latest
          env:
            - {name: PGHOST, value: 127.0.0.1}
            - {name: PGPORT, value: "6543"}
      volumes:
        - name: catproxy
          secret:
            secretName: catproxy
