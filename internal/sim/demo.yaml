# What --sim gives with no fixture.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {app: web}}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - name: app
          image: shop/web:2.4.1
          ports: [{containerPort: 8080}]
          volumeMounts: [{name: config, mountPath: /etc/web}]
        volumes: [{name: config, configMap: {name: web-config}}]
- apiVersion: v1
  kind: Service
  metadata: {name: web, labels: {app: web}}
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: web-config, labels: {app: web}}
  data:
    web.conf: |
      listen = 8080
      cache_size = 64m
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: api-config, labels: {app: api}}
  data:
    app.conf: |
      listen = 9090
      database = postgres://db:5432/shop
- apiVersion: v1
  kind: Pod
  metadata: {name: api-0, labels: {app: api}}
  spec:
    containers:
    - name: api
      image: shop/api:1.9.0-distroless
      command: [/api, --config, /etc/app.conf]
      securityContext: {runAsUser: 65532, readOnlyRootFilesystem: true}
      volumeMounts: [{name: config, mountPath: /etc/app.conf, subPath: app.conf}]
    volumes: [{name: config, configMap: {name: api-config}}]
- apiVersion: v1
  kind: Pod
  metadata: {name: worker-0, labels: {app: worker}}
  spec:
    nodeName: node-1
    containers: [{name: worker, image: "shop/worker:0.7.2"}]
  status:
    phase: Running
    conditions: [{type: Initialized, status: "True"}, {type: Ready, status: "False"}]
    containerStatuses:
    - name: worker
      image: shop/worker:0.7.2
      restartCount: 7
      state: {waiting: {reason: CrashLoopBackOff}}
      lastState: {terminated: {exitCode: 1, reason: Error}}
- apiVersion: v1
  kind: Pod
  metadata: {name: report-0, labels: {app: report}}
  spec: # it ignores SIGTERM, so its deletion takes all of this
    terminationGracePeriodSeconds: 3600
    containers: [{name: report, image: "shop/report:3.0.0", command: [sleep, infinity]}]
- apiVersion: sim.kstar.run/v1
  kind: Program
  metadata: {name: cachectl}
  spec:
    selector: app=web
    script: |
      case $1 in
        flush) echo "flushed 128 keys on $(hostname)" ;;
        *) echo "usage: cachectl flush" >&2; exit 64 ;;
      esac
- apiVersion: sim.kstar.run/v1
  kind: Program
  metadata: {name: netstat}
  spec:
    selector: app in (web, api)
    script: |
      case $(hostname) in api-*) port=9090 ;; *) port=8080 ;; esac
      echo "Proto Local Address State"
      echo "tcp   :::$port       LISTEN"
- apiVersion: sim.kstar.run/v1
  kind: Server
  metadata: {name: health}
  spec: {selector: app=web, port: 8080, path: /healthz, body: "ok\n"}
