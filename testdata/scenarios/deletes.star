"""A deletion takes what was meant, and nothing else."""

load("lib.star", "config_map", "fails")

def test_a_selector_from_an_empty_variable_deletes_nothing():
    config_map("kept", {"version": "1"})
    for selector in ("version!=", "version notin ()", {"matchExpressions": [{"key": "version", "operator": "NotIn", "values": [""]}]}):
        fails("invalid", "would delete every object", k8s.delete, "cm", selector = selector)
    fails("invalid", "would delete every object", k8s.delete, "cm", fields = "metadata.name!=")
    assert.eq([o.metadata.name for o in k8s.delete("cm", selector = "version,version!=")], ["kept"])

def test_an_unknown_cascade_deletes_nothing():
    config_map("kept", {"version": "1"})
    fails("invalid", "orphan", k8s.delete, "cm/kept", cascade = "orphans".strip())
    k8s.get("cm/kept")

def owner_and_dependent(**metadata):
    config_map("owner")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": k8s.get("cm/owner").metadata.uid, "blockOwnerDeletion": True}
    config_map("dependent", ownerReferences = [reference], **metadata)

def test_orphans_stay():
    owner_and_dependent()
    k8s.delete("cm/owner", cascade = "orphan")
    fails("not_found", "owner", k8s.get, "cm/owner")
    assert.false(k8s.get("cm/dependent").metadata.ownerReferences)

def test_in_the_foreground_dependents_go_first():
    owner_and_dependent(finalizers = ["example.org/hold"])
    k8s.delete("cm/owner", cascade = "foreground", wait = False)
    k8s.wait("cm/dependent", lambda o: o.metadata.deletionTimestamp, timeout = "2m")
    assert.contains(k8s.get("cm/owner").metadata.finalizers, "foregroundDeletion")
    k8s.patch("cm/dependent", {"metadata": {"finalizers": None}})
    k8s.wait("cm/owner", "deleted", timeout = "2m")
