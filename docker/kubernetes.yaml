# Replicas on a PostgreSQL and a bucket that you have. Set the image, and create the secret
# "onnxfuse" with the variables that docs/guides/operating.md lists for replicas, and those of any
# other secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: onnxfuse
data:
  # Settings and rules, but no secrets. Restart the deployments after a change.
  onnxfuse.ini: |
    # The container's memory limit must hold the sum of these, and 2 GiB for the service itself:
    # workers * job_memory_bytes + verify_workers * verify_memory_bytes + tune_memory_bytes.
    workers = 4
    job_memory_bytes = 1GiB
    verify_workers = 1
    verify_memory_bytes = 8GiB
    tune_memory_bytes = 8GiB
---
apiVersion: v1
kind: Service
metadata:
  name: onnxfuse
spec:
  selector: {app: onnxfuse, role: api}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: onnxfuse-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: onnxfuse, role: api}
  template:
    metadata:
      labels: {app: onnxfuse, role: api}
    spec:
      # Longer than drain_timeout_s.
      terminationGracePeriodSeconds: 40
      # The Service would set variables that start with ONNXFUSE_, as settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: onnxfuse
          image: onnxfuse:0.2.0
          envFrom:
            - secretRef: {name: onnxfuse}
          env:
            - {name: ONNXFUSE_ROLE, value: api}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            # It runs models only for /optimize. Request the whole limit if that verifies or searches.
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 22Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/onnxfuse, readOnly: true}
            - {name: scratch, mountPath: /var/lib/onnxfuse}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: onnxfuse}}
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: onnxfuse-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: onnxfuse, role: worker}
  template:
    metadata:
      labels: {app: onnxfuse, role: worker}
    spec:
      # Longer than drain_timeout_s.
      terminationGracePeriodSeconds: 40
      # The Service would set variables that start with ONNXFUSE_, as settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: onnxfuse
          image: onnxfuse:0.2.0
          envFrom:
            - secretRef: {name: onnxfuse}
          env:
            - {name: ONNXFUSE_ROLE, value: worker}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 22Gi}
            limits: {memory: 22Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/onnxfuse, readOnly: true}
            - {name: scratch, mountPath: /var/lib/onnxfuse}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: onnxfuse}}
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
