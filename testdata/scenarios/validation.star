"""The writes that an API server refuses, and some like them that it takes."""

load("lib.star", "container", "deployment", "fails", "job")

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}

def manifest(kind, name = "x", api = "v1", **fields):
    return dict(fields, apiVersion = api, kind = kind, metadata = {"name": name})

def refuses(part, target, patch):
    fails("invalid", part, k8s.patch, target, patch, type = "merge")

def with_container(**fields):
    made = deployment("x", "x", replicas = 0)
    made["spec"]["template"]["spec"]["containers"] = [container("main", **fields)]
    return made

def cron_job(schedule = "@daily", name = "x", restart = "Never"):
    return manifest("CronJob", name, "batch/v1", spec = {"schedule": schedule, "suspend": True, "jobTemplate": {"spec": job("x", "true", restart)["spec"]}})

def test_immutable_data_stays():
    for kind, field in (("ConfigMap", "data"), ("Secret", "stringData")):
        made = k8s.apply(manifest(kind, immutable = True, **{field: {"a": "first"}}))
        err = fails("invalid", "immutable", k8s.apply, manifest(kind, immutable = True, **{field: {"a": "second"}}))
        assert.eq([word for word in ("first", "second") if word in err.message], [])
        refuses("immutable", made, {"immutable": False})
        k8s.apply(manifest(kind, immutable = True, **{field: {"a": "first"}}))
        k8s.patch(made, {"metadata": {"labels": {"a": "b"}}})

def test_a_secret_keeps_its_type():
    made = k8s.create(manifest("Secret"))
    refuses("type", made, {"type": "example.org/other"})
    k8s.patch(made, {"type": "Opaque"})

def test_a_workload_keeps_its_selector():
    for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        first, second = [dict(deployment("x", app + kind), kind = kind) for app in ("a", "b")]
        for each in (first, second):
            each["spec"]["template"]["spec"]["schedulerName"] = "nobody"
        k8s.apply(first)
        fails("invalid", "spec", k8s.apply, second)
        fails("invalid", "spec", k8s.diff, second)

def test_a_stateful_set_keeps_its_service_and_its_claims():
    def db(claim = CLAIM, **spec):
        claims = [{"metadata": {"name": "data"}, "spec": claim}]
        return dict(deployment("db", "db", replicas = 0, serviceName = "db", volumeClaimTemplates = claims, **spec), kind = "StatefulSet")

    made = k8s.apply(db())
    refuses("spec", made, {"spec": {"serviceName": "other"}})
    refuses("spec", made, {"spec": {"podManagementPolicy": "Parallel"}})
    fails("invalid", "spec", k8s.apply, db(dict(CLAIM, resources = {"requests": {"storage": "3Gi"}})), force = True)
    k8s.apply(db(dict(CLAIM, volumeMode = "Filesystem"), podManagementPolicy = "OrderedReady"), force = True)

def test_a_job_keeps_its_template():
    made = k8s.apply(job("x", "true", suspend = True))
    fails("invalid", "immutable", k8s.apply, job("x", "false", suspend = True))
    refuses("immutable", made, {"spec": {"completions": 2}})
    k8s.patch(made, {"spec": {"backoffLimit": 1, "template": {"spec": {"nodeSelector": {"no": "node"}}}}})
    k8s.patch(made, {"spec": {"suspend": False}})
    refuses("immutable", made, {"spec": {"template": {"spec": {"nodeSelector": {"no": "other"}}}}})

def test_other_kinds_keep_what_they_are_bound_to():
    refuses("clusterIP", k8s.create(manifest("Service", spec = {"ports": [{"port": 80}]})), {"spec": {"clusterIP": "None"}})
    claim = k8s.create(manifest("PersistentVolumeClaim", spec = dict(CLAIM, storageClassName = "slow")))
    refuses("immutable", claim, {"spec": {"storageClassName": "fast"}})
    refuses("spec", claim, {"spec": {"resources": {"requests": {"storage": "1Gi"}}}})
    binding = k8s.create(manifest("RoleBinding", api = "rbac.authorization.k8s.io/v1", roleRef = {"kind": "Role", "name": "a"}))
    refuses("roleRef", binding, {"roleRef": {"name": "b"}})

def test_bad_values_are_refused():
    greedy = {"requests": {"memory": "2Gi"}, "limits": {"memory": "1024Mi"}}
    mislabelled, never = deployment("x", "x"), deployment("x", "x")
    mislabelled["spec"]["template"]["metadata"]["labels"]["branch"] = "feature/x"
    never["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    for part, bad in [
        ("less than or equal to memory limit", manifest("Pod", spec = {"containers": [container("main", resources = greedy)]})),
        ("less than or equal to memory limit", with_container(resources = greedy)),
        ("containerPort", with_container(ports = [{"containerPort": 70000}])),
        ("15 characters", with_container(ports = [{"containerPort": 80, "name": "prometheus-metrics"}])),
        ("valueFrom", with_container(env = [{"name": "A", "value": "a", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}])),
        ("feature/x", mislabelled),
        ("restartPolicy", never),
        ("Recreate", deployment("x", "x", strategy = {"type": "Recreate", "rollingUpdate": {"maxSurge": 1}})),
        ("rollingUpdate", dict(deployment("x", "x", updateStrategy = {"type": "OnDelete", "rollingUpdate": {"partition": 1}}), kind = "StatefulSet")),
        ("63", job("x" * 64, "true")),
        ("a/b", manifest("ConfigMap", data = {"a/b": ""})),
        ("a b", manifest("Secret", stringData = {"a b": ""})),
        ("tls.key", manifest("Secret", type = "kubernetes.io/tls", stringData = {"tls.crt": ""})),
        ("spec.ports", manifest("Service", spec = {"selector": {"app": "x"}})),
        ("spec.ports[0].name", manifest("Service", spec = {"ports": [{"port": 80}, {"port": 443}]})),
        ("metadata.name", manifest("Service", "a.b", spec = {"ports": [{"port": 80}]})),
        ("spec.schedule", cron_job("every day")),
        ("spec.schedule", cron_job("0 24 * * *")),
        ("timeZone", cron_job("TZ=UTC 0 0 * * *")),
        ("52", cron_job(name = "x" * 53)),
        ("restartPolicy", cron_job(restart = "Always")),
        ("accessModes", manifest("PersistentVolumeClaim", spec = {"resources": CLAIM["resources"]})),
        ("both", manifest("PodDisruptionBudget", api = "policy/v1", spec = {"minAvailable": 1, "maxUnavailable": 1})),
    ]:
        fails("invalid", part, k8s.create, bad)

def test_data_may_have_a_mebibyte():
    for large in (manifest("ConfigMap", data = {"a": "x" * 2000000}), manifest("Secret", stringData = {"a": "x" * 600000, "b": "x" * 600000})):
        _, err = catch(k8s.create, large)
        if cluster.short_urls and err.kind == "limit":  # nginx has that limit for a whole request
            return
        assert.eq((err.kind, "1048576" in err.message), ("invalid", True))
    k8s.create(manifest("ConfigMap", data = {"a": "x" * 1048576}))

def test_values_at_the_edge_are_taken():
    k8s.create(with_container(resources = {"requests": {"memory": "1Gi", "cpu": "1"}, "limits": {"memory": "1024Mi"}}))
    k8s.create(manifest("ConfigMap", data = {"a.b-C_1": "x"}))
    k8s.create(manifest("Service", "headless", spec = {"clusterIP": "None"}))
    k8s.create(manifest("Service", "external", spec = {"type": "ExternalName", "externalName": "example.org"}))
    refuses("spec.schedule", k8s.create(cron_job("*/5 1-3,7 ? JAN mon")), {"spec": {"schedule": "* * * *"}})
