# Flushes the cache of every ready web pod each night, with no more rights than that takes.
# Build the image with make dist, put its name below, and apply this in the web pods' namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: flush-caches}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: flush-caches}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/exec], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: flush-caches}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flush-caches}
subjects: [{kind: ServiceAccount, name: flush-caches}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flush-caches}
data:
  flush.star: |
    def main(selector):
        pods = [p for p in pod.list(selector) if p.ready]
        if not pods:
            fail("no ready pod matches " + selector)
        parallel(lambda p: pod.exec(p, ["cachectl", "flush"], timeout = "1m"), pods)
        return "flushed %d" % len(pods)
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: flush-caches}
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # after "lost" a command may have run, so whether to repeat it is for a person to say
      template:
        spec:
          serviceAccountName: flush-caches
          restartPolicy: Never
          terminationGracePeriodSeconds: 40 # deferred calls get 30 s
          securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
          containers:
          - name: kstar
            image: localhost/kstar:latest
            imagePullPolicy: IfNotPresent
            args: [run, --deadline=10m, --log-format=json, /scripts/flush.star, --selector=app=web]
            securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}
            volumeMounts: [{name: scripts, mountPath: /scripts}]
          volumes: [{name: scripts, configMap: {name: flush-caches}}]
