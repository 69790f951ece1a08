"""What one run sees of its lock. testdata/locks and the Go tests have what takes several."""

load("lib.star", "fails")

def record():
    return json.decode(k8s.get("lease/a").metadata.annotations["kstar.run/record"])

def test_a_step_is_on_record_before_its_change():
    lock("a")

    def migrate():
        assert.lacks(record(), "steps")
        pod.exec("bb", ["echo", "private"])
        assert.eq(record()["steps"][0]["state"], "unknown")

    assert.eq(step("migrate", migrate), None)
    assert.eq(record()["steps"], [{"name": "migrate", "state": "done", "changed": True}])
    assert.lacks(json.encode(record()), "private")

def test_the_lease_is_renewed_whatever_else_writes_to_it():
    lock("a")
    cluster.patch("coordination.k8s.io/v1/Lease", "a", {"metadata": {"labels": {"team": "shop"}}})
    before = k8s.get("lease/a")
    after = k8s.wait(before, until = lambda lease: lease.spec.renewTime != before.spec.renewTime)
    assert.eq((after.spec.holderIdentity, after.metadata.labels["team"]), (before.spec.holderIdentity, "shop"))

def test_the_largest_record_fits_into_a_lease():
    lock("a")
    value = "\"" * 65000
    assert.eq(remember("large", value), value)
    fails("limit", "128 KiB", remember, "more", "x" * 2000)
    assert.eq(record()["values"], {"large": value})

def test_a_lease_of_another_program_is_left_alone():
    cluster.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a"}})
    before = k8s.get("lease/a")
    fails("conflict", "is not one of kstar's", lock, "a")
    assert.eq(k8s.get("lease/a"), before)
