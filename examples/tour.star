"""See the four builtins at work. It needs no cluster: its pods are those that --sim gives.

    kstar run --sim tour.star
"""

def main():
    changes = pod.watch("app=web", initial = False, timeout = "1m")

    print("pod.exec: an exit code is the command's own")
    for command in (["cachectl", "flush"], ["false"], "echo disk full >&2; exit 3"):
        r = pod.exec("web-0", command, check = False)
        print("  %r exited with %d %s" % (command, r.exit_code, (r.stdout + r.stderr).strip()))

    print("\npod.debug: a look inside a pod that has no shell")
    for line in pod.debug("api-0", "cat /proc/1/root/etc/app.conf", user = "target").lines:
        print("  " + line)

    print("\npod.status: a pod that is being deleted is not called Running")
    for p in (pod.status("report-0"), pod.status("worker-0")):
        print("  %s is %s: %s" % (p.name, p.status, p.problem))

    print("\npod.watch: losing a label is not being deleted")
    unseen = set(["UNMATCHED", "DELETED"])
    for event in changes:
        if event.type in unseen:
            print("  %s %s, whose labels are %s" % (event.type, event.name, event.status.labels))
            unseen.remove(event.type)
        if not unseen:
            return
    fail("saw no", " and no ".join(sorted(unseen)), kind = "timeout")
