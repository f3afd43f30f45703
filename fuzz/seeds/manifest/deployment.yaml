apiVersion: apps/v1
kind: Deployment
metadata:
  name: "operability-tests"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: "operability-tests"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "operability-tests"
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: "operability-tests"
          image: "operability-tests"
          ports:
            - containerPort: 8080
          env:
            - name: K8S_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: K8S_NAMESPACE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: "k8s.pod.name=$(K8S_POD_NAME),k8s.namespace.name=$(K8S_NAMESPACE_NAME)"
          startupProbe:
            httpGet:
              path: /-/started
              port: 8080
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 36
          livenessProbe:
            httpGet:
              path: /-/live
              port: 8080
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 3
          readinessProbe:
            httpGet:
              path: /-/ready
              port: 8080
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 2
