apiVersion: v1
kind: Namespace
metadata:
  name: weir-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-controller
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: weir-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir-controller}
    spec:
      serviceAccountName: weir-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: weir
          command: [weir, controller]
          env:
            - {name: WEIR_IMAGE, value: weir}
            - {name: WEIR_PROBES, value: "0.0.0.0:8080"}
          ports:
            - {name: probes, containerPort: 8080}
          livenessProbe:
            httpGet: {port: probes, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: probes, path: /readyz}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
