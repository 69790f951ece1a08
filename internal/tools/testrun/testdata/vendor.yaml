# As a vendor would publish it: it needs programs, a Secret and options that the simulator lacks.
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      initContainers:
        - {name: copy, image: controller, command: [cp, -n, /usr/local/bin/controller, /var/run/]}
      containers:
        - name: main
          image: controller
          envFrom: [{secretRef: {name: made-by-the-job}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: set-up}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: certgen}]
