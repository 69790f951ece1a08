"""What the service in examples/embed is tried with."""

def main(selector):
    """Asks each pod for its kernel, and opens a ticket for each that cannot say."""
    answers = {}
    for p in pod.list(selector):
        result, err = catch(pod.exec, p, ["uname", "-s"], read_only = True)
        if err and err.kind != "exit":
            fail(err)
        answers[p.name] = ticket.open(p, err.message, labels = ["kernel"]) if err else result.lines[0]
    return answers

def note(text, where = None):
    return k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": text}}, namespace = where).metadata.namespace
