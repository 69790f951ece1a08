"""Makes one change, waits for the ConfigMap gate, and makes two more, of which one is deferred."""

def change(label):
    k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "change-", "labels": {"change": label}}})

def main(name):
    lock(name)
    defer(change, "deferred")
    step("first", change, "first")
    print("at the gate")
    wait_until(lambda: catch(k8s.get, "cm/gate")[0], every = "200ms", timeout = "10m")
    change("second")  # in no step, whose write would confirm the lock by itself
