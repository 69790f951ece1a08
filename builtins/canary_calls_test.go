//go:build unix

package builtins_test

// canaryCalls has, for every builtin and method, the arguments of a call that succeeds. Where the builtin takes
// or fetches data, that holds a canary. The names in capitals, and the helpers, are in testdata/canaries/prelude.star.
var canaryCalls = map[string]string{
	"catch": `leak`, "defer": `leak`, "on_failure": `leak`, "scope": `leak`, "retry": `leak, on = ["exit"]`,
	"parallel":   `leak, [struct(name = PART), S]`,
	"wait_until": `lambda: [] if FAILING else TEXT, timeout = "2s"`,
	"fail":       `S, TEXT, PART`, "exit": `0, TEXT`, "confirm": `TEXT + PART`, "sleep": `1`, "duration": `1`,
	"struct": `a = S`, "sum": `[S], TEXT`, "round": `1.5`, "secret": `TEXT`, "random_secret": ``,
	"env.get": `"DB_PASSWORD"`, "lock": `"a"`, "step": `locked("a"), leak`, "remember": `locked("a"), [TEXT] if FAILING else 1`,

	"log.debug": `S, TEXT, a = PART`, "log.info": `S, TEXT, a = PART`, "log.progress": `S, TEXT, a = PART`,
	"log.warn": `[TEXT], a = {"b": PART}`, "log.error": `k8s.get("secret/annotated"), a = k8s.get("secret/app")`,

	"json.encode": `TEXT`, "json.decode": `json.encode(TEXT)`, "base64.encode": `TEXT`,
	"base64.decode": `base64.encode(TEXT)`, "yaml.encode": `TEXT`, "yaml.decode": `yaml.encode(TEXT)`,
	"yaml.decode_all": `yaml.encode(TEXT)`, "text.format": `"{}", TEXT`, "text.quote": `TEXT`,
	"text.table": `[{"a": TEXT}]`, "re.escape": `TEXT`, "re.findall": `".", TEXT`, "re.fullmatch": `".", TEXT`,
	"re.match": `".", TEXT`, "re.search": `".", TEXT`, "re.split": `".", TEXT`, "re.sub": `".", PART, TEXT`,

	"pod.exec":   `"bb", LEAK, stdin = S, env = VARIABLES, echo = True`,
	"pod.stream": `"bb", LEAK, stdin = S, env = VARIABLES, echo = "prefix"`,
	"pod.start":  `"bb", LEAK, id = "run", stdin = S, env = VARIABLES`, "pod.join": `"bb", started().id`,
	"pod.debug": `"bb", LEAK, env = {"S": TEXT, "PART": PART}`, "pod.debug_session": `"bb", env = {"S": TEXT}`,
	"pod.shell": `"bb"`, "pod.session": `"bb"`, "pod.status": `"bb"`, "pod.status_of": `k8s.get("pod/bb")`,
	"pod.list": ``, "pod.watch": ``, "pod.wait": `"bb"`, "pod.evict": `"bb"`, "pod.top": ``, "pod.forward": `"bb", 80`,
	"pod.logs": `"bb", container = logged()`, "pod.follow": `"bb", container = logged()`,
	"pod.read": `"bb", stored()`, "pod.write": `"bb", "/tmp/a", S`,
	"pod.download": `"bb", stored(), FOLDER + "/a"`, "pod.upload": `"bb", saved(), "/tmp/a"`,

	"stream.write":       `S`,
	"stream.close_stdin": ``, "stream.expect": `"never" if FAILING else "cannot use", "5s"`, "stream.wait": `timeout = "5s"`, "stream.close": ``,
	"process.poll": ``, "process.wait": `echo = True`, "process.follow": ``, "process.kill": ``, "process.discard": ``,
	"session.close": ``, "watch.close": ``, "logs.close": ``, "secret.reveal": ``,
	"match.group": `0`, "match.groups": ``, "match.groupdict": ``, "match.start": ``, "match.end": ``,

	"k8s.get": `"secret", "annotated"`, "k8s.list": `"secrets"`, "k8s.watch": `"secrets"`,
	"k8s.merge": `k8s.watch("secrets")`, "k8s.wait": `"secret", "app", lambda _: not FAILING`,
	"k8s.apply": `manifests()`, "k8s.diff": `manifests()`, "k8s.create": `manifest("new")`,
	"k8s.patch": `"secret", "annotated", {"stringData": {"a": TEXT}}`, "k8s.scale": `"deploy", "web", 0`,
	"k8s.delete": `"secret", "annotated"`, "k8s.secret": `"annotated", "token"`, "k8s.events": ``,
	"k8s.can_i": `"get", "secrets"`, "k8s.raw": `"/api/v1/namespaces/default/secrets/app"`,
	"k8s.contexts": ``, "k8s.current": ``, "k8s.dig": `{"a": S}, "a"`, "k8s.to_dict": `k8s.get("secret/app")`,
	"k8s.quantity": `"1"`, "k8s.context_of": `k8s.get("secret/app")`,
	"k8s.within": `lambda: fail(TEXT) if FAILING else TEXT`, "k8s.skip_wait": `"secret", "app", "a"`,
	"k8s.template_replaced": `k8s.get("secret/app"), k8s.get("deploy/web")`,

	"fs.read": `saved()`, "fs.write": `FOLDER + "/a", TEXT`, "fs.open": `saved()`, "fs.exists": `saved()`,
	"fs.glob": `FOLDER + "/*"`, "fs.mkdir": `FOLDER + "/a"`, "fs.remove": `saved()`,
	"http.get":     `"http://service.test", headers = {"Token": PART}`,
	"http.post":    `"http://service.test", body = S`,
	"http.request": `"PUT", "http://service.test", json = [TEXT]`,
	"local.exec":   `LEAK, stdin = S, env = VARIABLES, echo = True`,
	"local.stream": `LEAK, stdin = S, env = VARIABLES, echo = True`,

	"job.run": `job()`, "node.cordon": `"spare"`, "node.uncordon": `"spare"`, "node.drain": `"spare", force = True`,
	"rollout.restart": `"deploy/web"`, "rollout.set_image": `"deploy/web", "busybox:2"`, "rollout.wait": `"deploy/web"`,
	"rollout.undo":   `rolled_out()`,
	"triage.explain": `"pod/bb"`, "triage.bundle": `["pod/bb"], FOLDER`,
}

// canaryReceivers has a value of each type that has methods.
var canaryReceivers = map[string]string{
	"stream": `talking()`, "match": `re.match(".*", TEXT)`,
	"process": `started()`, "session": `pod.session("bb")`, "watch": `k8s.watch("secrets")`,
	"logs": `pod.follow("bb", container = logged())`, "secret": `secret(S)`,
}

// neverSucceed are the builtins whose call in canaryCalls fails: one is meant to, and the other needs a terminal.
var neverSucceed = []string{"fail", "pod.shell"}

// addressing are the parameters that say what a request is for. A string that a script passes as one is in
// the URL. Every other parameter must keep it out of there.
var addressing = []string{
	"target", "targets", "kind", "name", "namespace", "selector", "fields", "container", "subresource", "manager",
	"workdir", "id", "path", "remote", "exclude", "url",
}
