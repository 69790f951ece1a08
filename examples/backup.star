"""Stream a database's dump out of its pod into a local file.

The file is replaced only by a dump that is known to be whole. The password goes from its Secret to
the command's environment, and is in no URL or log.

    kstar run backup.star --target sts/db --secret db --file shop.sql --command 'pg_dump -U shop shop'
"""

def main(target, secret, file, command = "pg_dumpall", key = "password", variable = "PGPASSWORD", container = None):
    if "|" in command:
        command = "set -o pipefail; " + command  # or a failed dump would count as good. A shell that lacks it runs nothing
    dump = pod.exec(target, command, container = container, env = {variable: k8s.secret(secret, key)}, stdout_file = file)
    if dump.stderr:
        log.warn(dump.stderr)
    print("saved %s from %s in %s" % (file, dump.pod, dump.duration))
