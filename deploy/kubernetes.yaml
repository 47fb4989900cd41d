# A classifier with its volume, and a worker for each camera. docs/deployment.md says how to make
# the secrets and where to name your own build of deploy/Dockerfile in place of the image below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: canthus-settings
data:
  canthus.toml: |
    listen = "tcp://0.0.0.0:7741"
    connect = "tcp://canthus-classifier:7741"
    http = "0.0.0.0:8080"

    [[cameras]]
    name = "door"
    address = "rtsp://door.example/stream"
    username = "viewer"
    password_env = "CAMERA_PASSWORD"
---
# One replica only: the gallery and the journal are SQLite files. Use block storage, not NFS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: canthus-classifier
spec:
  serviceName: canthus-classifier
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: canthus, app.kubernetes.io/component: classifier }
  template:
    metadata:
      labels: { app.kubernetes.io/name: canthus, app.kubernetes.io/component: classifier }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would open the gallery to the group
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: classifier
          image: registry.example/canthus:0.1.0
          args: [classifier, --quiet, --config, /etc/canthus/canthus.toml, --keys, /keys/classifier]
          env:
            - name: CANTHUS_API_KEY
              valueFrom:
                secretKeyRef: { name: canthus-passwords, key: api }
          ports:
            - { name: bus, containerPort: 7741 }
            - { name: http, containerPort: 8080 }
          # On a full disk /healthz fails while events are held in memory, which a restart would
          # lose. So the two probes that restart the pod ask /livez.
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
            failureThreshold: 12
          resources:
            requests: { cpu: 250m, memory: 768Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: gallery, mountPath: /var/lib/canthus }
            - { name: settings, mountPath: /etc/canthus, readOnly: true }
            - { name: keys, mountPath: /keys/classifier, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: canthus-settings } }
        - { name: keys, secret: { secretName: canthus-classifier-keys, defaultMode: 0440 } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: gallery
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: canthus-classifier
spec:
  selector: { app.kubernetes.io/name: canthus, app.kubernetes.io/component: classifier }
  publishNotReadyAddresses: true # there is no other pod, and workers must reach this one on a full disk
  ports:
    - { name: bus, port: 7741, targetPort: bus }
    - { name: http, port: 8080, targetPort: http }
---
# Copy this for each camera, changing "door". A worker has no port to probe: it restarts its own
# stuck processes, and the classifier reports a silent camera with a camera_down event.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: canthus-worker-door
spec:
  replicas: 1
  strategy: { type: Recreate } # two workers on one camera would report each visit twice
  selector:
    matchLabels: { app.kubernetes.io/name: canthus, app.kubernetes.io/instance: door }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: canthus
        app.kubernetes.io/component: worker
        app.kubernetes.io/instance: door
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: registry.example/canthus:0.1.0
          args: [worker, --camera, door, --config, /etc/canthus/canthus.toml, --keys, /keys/worker]
          env:
            - name: CAMERA_PASSWORD
              valueFrom:
                secretKeyRef: { name: canthus-passwords, key: door }
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/canthus, readOnly: true }
            - { name: keys, mountPath: /keys/worker, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: canthus-settings } }
        - { name: keys, secret: { secretName: canthus-worker-keys, defaultMode: 0440 } }
        - { name: tmp, emptyDir: {} }
---
# Only workers reach the bus. Only pods labelled canthus-client: "true" reach the API.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: canthus
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: canthus }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: canthus, app.kubernetes.io/component: worker }
      ports: [{ port: bus }]
    - from:
        - podSelector:
            matchLabels: { canthus-client: "true" }
      ports: [{ port: http }]
