# A recording of a run, for kstar run --sim=FILE and sim.fixture. It may be edited.
# The secrets that the script held are masked. All else that it read or printed is here, so treat it as sensitive.
---
apiVersion: sim.kstar.run/v1
kind: Recording
spec:
  version: 1
  time: "2026-12-29T12:55:13Z"
  namespace: default
  kubernetes: 34
  salt: PTQQMXRGBNYXB2HSJU3NEXPAHK
  kinds:
  - apiVersion: v1
    kind: Pod
    plural: pods
    namespaced: true
    shortNames:
    - po
  - apiVersion: v1
    kind: Secret
    plural: secrets
    namespaced: true
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - sh
  - -c
  - echo >>/tmp/count; wc -l </tmp/count
  stdout: |
    1
  duration: 68ms
  exitCode: 0
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - sh
  - -c
  - echo >>/tmp/count; wc -l </tmp/count
  stdout: |
    2
  duration: 50ms
  exitCode: 0
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - awk
  - '{ print $2 }'
  stdin: 73ec38664f19d4dcd32ad210a569db93
  stdout: |
    b
  duration: 68ms
  exitCode: 0
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - sh
  - -c
  - echo "$P"
  env: c93bbd7c475d1862426b09eaf18394c8
  stdout: |
    <secret>
  duration: 55ms
  exitCode: 0
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - sh
  - -c
  - printf '\377'; echo no >&2; sleep 2; exit 3
  workdir: /tmp
  stdout:
    base64: /w==
  stderr: |
    no
  duration: 2.054s
  exitCode: 3
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: bare
  container: bare
  argv:
  - ls
  stderr: |
    ls: not found
  duration: 54ms
  exitCode: 127
  end: no-program
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  argv:
  - sleep
  - "9"
  duration: 996ms
  exitCode: 0
  end: never
---
apiVersion: sim.kstar.run/v1
kind: Command
metadata:
  namespace: default
spec:
  pod: p
  container: p
  transfer: read
  path: /etc/hostname
  stdout: |
    file 644 2 8
    p
  duration: 53ms
  exitCode: 0
---
apiVersion: sim.kstar.run/v1
kind: Log
metadata:
  namespace: default
spec:
  pod: p
  container: p
  timestamps: true
  text: |
    2026-12-29T12:55:13.112528849Z one
    2026-12-29T12:55:13.112555419Z two
    2026-12-29T12:55:13.112560178Z three
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-12-29T11:49:50Z"
  generation: 3
  labels:
    run: bare
  name: bare
  namespace: default
  resourceVersion: "773"
  uid: 607b37c0-6713-4daa-aa4f-fb3eab8f96aa
spec:
  containers:
  - image: localhost/distroless:lab
    imagePullPolicy: IfNotPresent
    name: bare
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-z2fmf
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  ephemeralContainers:
  - command:
    - sh
    - -c
    - cat; exit 5
    image: localhost/busybox:lab
    imagePullPolicy: IfNotPresent
    name: kstar-debug-nw5jgdtp
    resources: {}
    stdin: true
    stdinOnce: true
    targetContainerName: bare
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  - command:
    - sh
    - -c
    - ps; exit 4
    image: localhost/busybox:lab
    imagePullPolicy: IfNotPresent
    name: kstar-debug-qvc2htb7
    resources: {}
    targetContainerName: bare
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  nodeName: lab
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-z2fmf
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 3
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 3
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 3
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 3
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 3
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://aa7796cd9d02be5b7a2de46339eabe0b1a588f7e5da2203a39085f74c719e15e
    image: localhost/distroless:lab
    imageID: sha256:902671c10ad8011468a515b55914eeb6ba47b12b0fbb8993b0dc4762b4be536c
    lastState: {}
    name: bare
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-29T11:49:51Z"
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-z2fmf
      readOnly: true
      recursiveReadOnly: Disabled
  ephemeralContainerStatuses:
  - containerID: containerd://8e8f18edc2e44bbf962d9fc04fcc0e44a42cd629675e4889a3ea67b5c51012f8
    image: localhost/busybox:lab
    imageID: sha256:20739f69c9451598d4d5bffbb19c633901fbfd323e856dc13ef216c881d592c7
    lastState: {}
    name: kstar-debug-nw5jgdtp
    ready: false
    resources: {}
    restartCount: 0
    state:
      terminated:
        containerID: containerd://8e8f18edc2e44bbf962d9fc04fcc0e44a42cd629675e4889a3ea67b5c51012f8
        exitCode: 5
        finishedAt: "2026-12-29T11:50:12Z"
        reason: Error
        startedAt: "2026-12-29T11:50:11Z"
  - containerID: containerd://5bd33fb20d25875e59417e20a5917e5aac360ae788f109bbe33a52eab43cc21e
    image: localhost/busybox:lab
    imageID: sha256:20739f69c9451598d4d5bffbb19c633901fbfd323e856dc13ef216c881d592c7
    lastState: {}
    name: kstar-debug-qvc2htb7
    ready: false
    resources: {}
    restartCount: 0
    state:
      terminated:
        containerID: containerd://5bd33fb20d25875e59417e20a5917e5aac360ae788f109bbe33a52eab43cc21e
        exitCode: 4
        finishedAt: "2026-12-29T11:50:09Z"
        reason: Error
        startedAt: "2026-12-29T11:50:09Z"
  hostIP: 10.250.0.1
  hostIPs:
  - ip: 10.250.0.1
  observedGeneration: 3
  phase: Running
  podIP: 10.251.0.4
  podIPs:
  - ip: 10.251.0.4
  qosClass: BestEffort
  startTime: "2026-12-29T11:49:50Z"
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-12-29T11:49:50Z"
  generation: 1
  labels:
    app: c
  name: crash
  namespace: default
  resourceVersion: "5418"
  uid: 02b59a08-e223-498d-abcd-b63cd0d8ecbe
spec:
  containers:
  - command:
    - sh
    - -c
    - echo boom; exit 3
    env:
    - name: A
      value: "1"
    image: localhost/busybox:lab
    imagePullPolicy: IfNotPresent
    name: crash
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-4jkns
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: lab
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-4jkns
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 1
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 1
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T12:25:28Z"
    message: 'containers with unready status: [crash]'
    observedGeneration: 1
    reason: ContainersNotReady
    status: "False"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T12:25:28Z"
    message: 'containers with unready status: [crash]'
    observedGeneration: 1
    reason: ContainersNotReady
    status: "False"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 1
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://9bb801e09ba1fe2520013ade732e91a7d9f5d8cadd29dcaf25ce11bfb02ff56e
    image: localhost/busybox:lab
    imageID: sha256:20739f69c9451598d4d5bffbb19c633901fbfd323e856dc13ef216c881d592c7
    lastState:
      terminated:
        containerID: containerd://9bb801e09ba1fe2520013ade732e91a7d9f5d8cadd29dcaf25ce11bfb02ff56e
        exitCode: 3
        finishedAt: "2026-12-29T12:51:42Z"
        reason: Error
        startedAt: "2026-12-29T12:51:42Z"
    name: crash
    ready: false
    resources: {}
    restartCount: 27
    started: false
    state:
      waiting:
        message: back-off 5m0s restarting failed container=crash pod=crash_default(02b59a08-e223-498d-abcd-b63cd0d8ecbe)
        reason: CrashLoopBackOff
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-4jkns
      readOnly: true
      recursiveReadOnly: Disabled
  hostIP: 10.250.0.1
  hostIPs:
  - ip: 10.250.0.1
  observedGeneration: 1
  phase: Running
  podIP: 10.251.0.5
  podIPs:
  - ip: 10.251.0.5
  qosClass: BestEffort
  startTime: "2026-12-29T11:49:50Z"
---
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-12-29T11:49:50Z"
  generation: 2
  labels:
    app: x
  name: p
  namespace: default
  resourceVersion: "3869"
  uid: ffd65882-87dd-4f06-8af1-46e17b286e27
spec:
  containers:
  - command:
    - sleep
    - "99999"
    image: localhost/busybox:lab
    imagePullPolicy: IfNotPresent
    name: p
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-gghrt
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  ephemeralContainers:
  - command:
    - sh
    - -c
    - sleep 2; exit 4
    image: localhost/busybox:lab
    imagePullPolicy: IfNotPresent
    name: debugger-bl8kg
    resources: {}
    stdin: true
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  nodeName: lab
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-gghrt
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 2
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 2
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 2
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:51Z"
    observedGeneration: 2
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-29T11:49:50Z"
    observedGeneration: 2
    status: "True"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://53e3e76ee948de013c0aadd71b43a1bf474924052934f934d31544571a30231c
    image: localhost/busybox:lab
    imageID: sha256:20739f69c9451598d4d5bffbb19c633901fbfd323e856dc13ef216c881d592c7
    lastState: {}
    name: p
    ready: true
    resources: {}
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-29T11:49:51Z"
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-gghrt
      readOnly: true
      recursiveReadOnly: Disabled
  ephemeralContainerStatuses:
  - containerID: containerd://e3d38a1ed3178d864ff28db4c2dbfcafc4d060ee8a7cf21cded82e12f6f0f9cc
    image: localhost/busybox:lab
    imageID: sha256:20739f69c9451598d4d5bffbb19c633901fbfd323e856dc13ef216c881d592c7
    lastState: {}
    name: debugger-bl8kg
    ready: false
    resources: {}
    restartCount: 0
    state:
      terminated:
        containerID: containerd://e3d38a1ed3178d864ff28db4c2dbfcafc4d060ee8a7cf21cded82e12f6f0f9cc
        exitCode: 4
        finishedAt: "2026-12-29T12:22:41Z"
        reason: Error
        startedAt: "2026-12-29T12:22:39Z"
  hostIP: 10.250.0.1
  hostIPs:
  - ip: 10.250.0.1
  observedGeneration: 2
  phase: Running
  podIP: 10.251.0.2
  podIPs:
  - ip: 10.251.0.2
  qosClass: BestEffort
  startTime: "2026-12-29T11:49:50Z"
---
apiVersion: v1
data:
  password: PHNlY3JldD4=
kind: Secret
metadata:
  creationTimestamp: "2026-12-29T12:50:19Z"
  name: db
  namespace: default
  resourceVersion: "5380"
  uid: 16184fa7-7bad-4785-b106-73b14e3b257f
type: Opaque
