"""Ask each pod for its kernel, and file a ticket for each that cannot say."""

def main(selector):
    for p in pod.list(selector):
        result, err = catch(pod.exec, p, ["uname", "-s"], timeout = "30s")
        if err:
            print(p.name, "is ticket", ticket.open(err.message, urgent = err.kind == "lost"))
        else:
            print(p.name, "runs", result.lines[0])
