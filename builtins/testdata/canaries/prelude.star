"""What the calls of canary_calls_test.go share. The test puts one call after it."""

def obtain(shape):
    """Returns a canary as a script would come by it, and the part of it that a program might print."""
    if shape == "key":
        key = k8s.secret("app", "pem")
        return key, key.reveal().splitlines()[3]
    if shape == "env file":
        file = k8s.secret("app", "env")
        return file, file.reveal().split("=")[-1].strip()
    if shape == "JSON":
        document = secret(env.get("CREDENTIALS"))
        return document, json.decode(document.reveal())["client_secret"]
    if shape == "variable":
        return env.get("DB_PASSWORD"), env.get("DB_PASSWORD")
    annotation = k8s.get("secret/annotated").metadata.annotations["kapp.k14s.io/original"]
    return annotation, json.decode(annotation)["stringData"]["token"]

# S is a secret, where its shape can be one. TEXT is its text.
S, PART = obtain(SHAPE)
TEXT = S.reveal() if type(S) == "secret" else S

# LEAK prints what it is given in several ways, and then fails if the call is to.
LEAK = 'cat >&2; echo "$S" >&2; echo $S >&2; echo "$S"; echo "cannot use $PART" >&2; exit %d' % (3 if FAILING else 0)
VARIABLES = {"S": S, "PART": PART}
PRINTS = dict(command = LEAK, stdin = S, env = VARIABLES)

def leak(*_):
    return pod.exec("bb", **PRINTS)

def talking():
    """Returns a stream that takes input for a second, and then prints the canary."""
    stream = pod.stream("bb", LEAK.replace("cat >&2", 'sleep 1; echo "cannot use $PART"'), stdin = True, env = VARIABLES)
    defer(catch, stream.wait)
    return stream

def locked(name):
    """Returns a name for a step or a value, in a run that has its lock."""
    lock("canary")
    return name

def started():
    return pod.start("bb", LEAK, id = "run", stdin = S, env = VARIABLES)

def stored():
    """Returns the path of a file in bb that holds the canary."""
    pod.write("bb", "/tmp/stored", S)
    return "/tmp/stored"

def saved():
    """Returns the path of a local file that holds the canary."""
    fs.write(FOLDER + "/saved", TEXT)
    return FOLDER + "/saved"

def logged():
    """Returns the name of a container of bb whose log holds the canary."""
    return pod.debug("bb", ["echo", TEXT, PART]).container

def rolled_out():
    """Returns a Deployment that has an earlier revision."""
    k8s.patch("deploy/web", {"spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}})
    sleep("5s")
    return "deploy/web"

def manifest(name):
    annotations = {"example.org/copy": json.encode({"stringData": {"token": TEXT}})}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "annotations": annotations}, "stringData": {"token": TEXT}}

def manifests():
    """Returns Secrets and, unless kstar can only guess that the canary is a secret, a ConfigMap with it."""
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"c": TEXT}}
    return [manifest("new"), manifest("annotated")] + ([settings] if type(S) == "secret" else [])

def job():
    container = {"name": "main", "image": "busybox", "command": ["sh", "-c", LEAK], "env": [{"name": "S", "value": TEXT}, {"name": "PART", "value": PART}]}
    spec = {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}

def arguments(*args, **kwargs):
    return list(args), kwargs

def call(fn, given, position = None, name = None, value = None):
    """Calls fn with the given arguments, but with value for the parameter that has that position or name."""
    args, kwargs = given
    if position != None and position < len(args):
        args[position] = value
    elif name:
        kwargs[name] = value
    elif position != None:
        args.append(value)
    result = fn(*args, **kwargs)
    if type(result) == "stream":
        return result.wait()
    return result
