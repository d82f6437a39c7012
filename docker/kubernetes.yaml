# Replicas on a PostgreSQL and a bucket that you have. Set the image, and create the secret
# "onnxfuse" with the variables that docs/replicas.md lists.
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
          image: onnxfuse:0.1.0
          envFrom:
            - secretRef: {name: onnxfuse}
          env:
            - {name: ONNXFUSE_ROLE, value: api}
            - {name: ONNXFUSE_WORKERS, value: "4"}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /var/lib/onnxfuse}
            - {name: tmp, mountPath: /tmp}
      volumes:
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
          image: onnxfuse:0.1.0
          envFrom:
            - secretRef: {name: onnxfuse}
          env:
            - {name: ONNXFUSE_ROLE, value: worker}
            - {name: ONNXFUSE_WORKERS, value: "4"}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /var/lib/onnxfuse}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
