# Two replicas of "cordon serve" on PostgreSQL. NOT RUN: no test applies this to a cluster.
#
# Build the repository's Dockerfile, put its name under "image", and make two secrets:
#   kubectl create secret tls cordon-tls --cert cert.pem --key key.pem
#   kubectl create secret generic cordon \
#     --from-literal=store='postgres://cordon:PASSWORD@db.example/cordon?sslmode=verify-full' \
#     --from-literal=admin-token="$(openssl rand -hex 32)" \
#     --from-literal=fingerprint-key="$(openssl rand -hex 32)"
# Then give each client a token:
#   kubectl exec deploy/cordon -- /cordon token create build-7
apiVersion: v1
kind: ConfigMap
metadata:
  name: cordon-policy
data:
  cordon.yaml: |
    approvals: {wait: 2m}
    retention: 90d
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cordon
spec:
  replicas: 2
  selector:
    matchLabels: {app: cordon}
  template:
    metadata:
      labels: {app: cordon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cordon
          image: registry.example/cordon:VERSION
          args: [serve, "--listen=:8787", --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key, --key-file=/key/fingerprint-key]
          env:
            - name: CORDON_STORE
              valueFrom: {secretKeyRef: {name: cordon, key: store}}
            - name: CORDON_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: cordon, key: admin-token}}
          ports:
            - {name: https, containerPort: 8787}
          startupProbe: # a migration comes before the first answer
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          lifecycle:
            preStop: # time for the Service to stop sending requests; needs Kubernetes 1.30
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # whole folders, so that changes arrive without a restart
            - {name: policy, mountPath: /etc/cordon, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: key, mountPath: /key, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: policy
          configMap: {name: cordon-policy}
        - name: tls
          secret: {secretName: cordon-tls}
        - name: key
          secret:
            secretName: cordon
            items: [{key: fingerprint-key, path: fingerprint-key}]
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: cordon
spec:
  selector: {app: cordon}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cordon
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: cordon}
