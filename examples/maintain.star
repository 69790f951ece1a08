"""Stop an app, back up its database, migrate that, and start the app again.

If the run is killed, the next one says how far it got, and --resume or --roll-back takes it from there.

    kstar run maintain.star --app deploy/web --db db-0 --file before.sql
"""

load("@std/rollout.star", "wait")

def scale(app, replicas):
    k8s.scale(app, replicas = replicas)
    wait(app)

def main(app = "deploy/web", db = "db-0", file = "before.sql", dump = "pg_dump shop", migrate = "migrate"):
    lock("shop-maintenance")

    # A second attempt would find the 0 that the first has left.
    replicas = remember("replicas", k8s.get(app).spec.replicas)
    defer(scale, app, replicas)
    scale(app, 0)  # which is safe to repeat, and so needs no step

    step("back up", pod.exec, db, dump, stdout_file = file)
    step("migrate", pod.exec, db, migrate)
    print("%s is migrated, and %s has what it held before" % (db, file))
