"""Fails if another run holds the lock at the same time."""

def main(name):
    lock(name, wait = "4m")
    inside = k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inside"}})
    sleep("200ms")
    k8s.delete(inside)
