"""Run a long migration exactly once, whatever happens to the network or to kstar.

If this is interrupted, the migration goes on. Run the same command line again, from any machine,
to see all of its output and get its exit code. A finished run is remembered while its container
lives, so it is not repeated; after a failure, --retry forgets it and starts anew.

    kstar run migrate.star --target db-0 --version 42 --command 'migrate up 42'
"""

def main(target, version, command, container = None, retry = False):
    def start():
        return pod.start(target, command, id = "migrate-" + version, container = container)

    migration = start()
    if retry and migration.poll() not in (None, 0):
        migration.discard()
        migration = start()
    migration.wait(echo = True)
