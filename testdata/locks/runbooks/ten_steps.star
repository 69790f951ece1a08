"""Stops an app for ten steps. Each leaves a mark as it begins and as it ends, in the pod bb or in a ConfigMap."""

def by_command(name, number):
    pod.exec("bb", "echo begin.{1} >>/tmp/{0}; sleep 0.02; echo end.{1} >>/tmp/{0}".format(name, number))

def by_writes(name, number):
    for mark in ("begin", "end"):
        k8s.patch("cm", name, {"data": {"%s.%d.%d" % (mark, number, time.now().unix_nano): ""}})

def note(name, what):
    k8s.patch("cm", name, {"metadata": {"labels": {"last": what}}})

def main(name):
    lock(name)
    app = "deploy/" + name
    replicas = remember("replicas", k8s.get(app).spec.replicas)
    defer(note, name, "end")
    defer(k8s.scale, app, replicas = replicas)
    on_failure(lambda err: note(name, "failure"))
    k8s.scale(app, replicas = 0)
    for number in range(10):
        step(str(number), [by_command, by_writes][number % 2], name, number)
