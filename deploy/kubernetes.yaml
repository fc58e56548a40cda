# The config has `"store": "${WASM_EXEC_DATABASE}"` under `wasmExec`.
#
# kubectl create secret generic wasm-exec --from-file=config.json --from-literal=database=postgres://… \
#     --from-literal=token="$(openssl rand -hex 32)" --from-literal=store-key="$(openssl rand -hex 32)"
# kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasm-exec
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: wasm-exec }
  template:
    metadata:
      labels: { app: wasm-exec }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before the signal, the drain, and time to stop upstream servers.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: wasm-exec
          image: wasm-exec:0.1.0 # Yours, built from deploy/Dockerfile.
          args: [serve, --http, "0.0.0.0:8080", --config, /etc/wasm-exec/config.json, --drain, 25s]
          env:
            - name: WASM_EXEC_TOKEN
              valueFrom:
                secretKeyRef: { name: wasm-exec, key: token }
            - name: WASM_EXEC_DATABASE
              valueFrom:
                secretKeyRef: { name: wasm-exec, key: database }
            - name: WASM_EXEC_STORE_KEY
              valueFrom:
                secretKeyRef: { name: wasm-exec, key: store-key }
            - name: WASM_EXEC_ALLOW_HOSTS # Add the name of your ingress.
              value: wasm-exec,wasm-exec.default.svc,wasm-exec.default.svc.cluster.local
          ports:
            - { name: http, containerPort: 8080 }
          # A new pod takes no requests until it has reached the database. From then on it stays in service
          # if the database goes down, since all pods would leave at once and runs that only read still work.
          startupProbe:
            httpGet: { path: /ready, port: http }
            timeoutSeconds: 3
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Keeps serving until every node has stopped sending it new connections.
            preStop:
              exec: { command: [sleep, "5"] }
          # The worst case is limits.maxRuns times limits.memory. Lower those to fit, or raise this.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/wasm-exec, readOnly: true }
            - { name: home, mountPath: /var/lib/wasm-exec }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          secret:
            secretName: wasm-exec
            items: [{ key: config.json, path: config.json }]
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: wasm-exec
spec:
  selector: { app: wasm-exec }
  ports:
    - { name: http, port: 80, targetPort: http }
