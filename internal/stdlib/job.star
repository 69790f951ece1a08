"""Run a Job as if it were a command."""

def run(manifest, *, echo = True, timeout = None, namespace = None, context = None):
    """Creates a Job, or joins the one that has its name, and returns it once it is complete.

    `manifest` is a dict, or YAML text with one document. `echo` prints the logs of all its attempts as
    they come. A Job that fails raises `exit` with the code of its last container, or `failed` if that is
    not known. After a `timeout` the Job goes on, and the same call joins it. One of that name with
    other images or commands is a `conflict`.
    """
    if type(manifest) == "string":
        manifest = yaml.decode(manifest)
    if k8s.dig(manifest, "kind") != "Job":
        fail("want the manifest of one Job", kind = "invalid")
    deadline = None if timeout == None else time.now() + duration(timeout)

    def time_left():
        return None if deadline == None else max(deadline - time.now(), duration("1s"))

    job = _create_or_join(manifest, namespace, context)
    name = "job/" + job.metadata.name
    if echo:
        lines = pod.follow(job, container = "*", timeout = time_left())
        for line in lines:
            print(line.text)

    ended, err = catch(k8s.wait, job, until = lambda j: _condition(j, "Complete") or _condition(j, "Failed"), timeout = time_left())
    if err and err.kind == "timeout":
        problems = ["%s: %s" % (p.name, p.problem) for p in pod.list(job) if p.problem]
        events, _ = catch(k8s.events, job)
        problems += [e.message for e in events or [] if e.type == "Warning" or e.reason == "Suspended"][-1:]
        fail("\n  ".join(["%s has not ended within %s, and goes on" % (name, timeout)] + problems), kind = "timeout")
    if err:
        fail(err)
    if echo and lines.timed_out:
        log.warn("the time ran out before the end of the logs of " + name)
    failure = _condition(ended, "Failed")
    if not failure:
        return ended

    # A container that the Job's deadline has killed has no code of its own.
    last = _last_failure(job) if failure.reason != "DeadlineExceeded" else None
    if last:
        fail("%s has failed: %s exited with code %d%s" % (name, last.where, last.code, last.detail), kind = "exit", exit_code = last.code)
    fail("%s has failed: %s" % (name, failure.message or failure.reason), kind = "failed")

def _create_or_join(manifest, namespace, context):
    job, err = catch(k8s.create, manifest, namespace = namespace, context = context)
    if not err:
        return job
    name = k8s.dig(manifest, "metadata", "name")
    if err.kind != "conflict" or not name:
        fail(err)
    job = k8s.get("jobs.batch", name, namespace = k8s.dig(manifest, "metadata", "namespace", default = namespace), context = context)
    if job.metadata.deletionTimestamp:
        fail("job/%s is being deleted: try again when it is gone" % name, kind = "conflict")
    if _work(k8s.to_dict(job)) != _work(k8s.to_dict(manifest) if type(manifest) == "object" else manifest):
        fail("job/%s exists, with other images or commands: delete it, or choose another name" % name, kind = "conflict")
    log.info("job/%s exists, so this joins it; to run it anew, delete it first" % name)
    return job

def _work(job):
    containers = k8s.dig(job, "spec", "template", "spec", "containers", default = [])
    return [(c.get("image"), list(c.get("command") or []), list(c.get("args") or [])) for c in containers]

def _condition(job, wanted):
    for condition in job.status.conditions:
        if condition.type == wanted and condition.status == "True":
            return condition
    return None

def _last_failure(job):
    """Returns the container that failed in the Job's latest pod that has one, or None."""
    for p in sorted(pod.list(job), key = lambda p: p.age):
        for c in p.containers:
            # A pod that is being deleted has had its containers killed.
            code = c.last_exit_code if p.terminating else c.exit_code
            if code and c.kind in ("init", "app"):
                return struct(where = "%s/%s" % (p.name, c.name), code = code, detail = "" if c.reason in (None, "Error") else ": %s" % p.problem)
    return None
