package builtins

import "github.com/kstar-run/kstar/runtime"

// k8sBuiltins declares the k8s module, in the order of the manual.
func (h host) k8sBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		{
			Name: "get", Effect: runtime.Reads, Returns: "T", Refine: refineKind(""), Check: checkRef(""), Fn: h.k8sGet,
			Params: refParams + ", *, " + clusterParams,
			Doc:    "Returns the [object](scripts.md#objects) that has that name now.",
		},
		{
			Name: "list", Effect: runtime.Reads, Returns: "list[T]", Refine: refineKind(""), Fn: h.k8sList,
			Params: "kind: string, selector: selector = None, *, fields: string = None, " + clusterParams,
			Doc:    "Returns the selected objects, sorted by namespace and name.",
		},
		{
			Name: "watch", Effect: runtime.Reads, Returns: "watch[T]", Refine: refineKind(""), Yields: eventFields(),
			Fn:     h.k8sWatch,
			Params: "kind: string, " + watchParams + ", await_kind=False",
			Doc: "As `pod.watch`, for any kind as kubectl spells it (`cm`, `Node`, `deployments.apps`), custom resources " +
				"included. With `await_kind` it first waits for the cluster to serve the kind, within `timeout`.",
		},
		{
			Name: "merge", Effect: runtime.Computes, Returns: "watch[object]", Yields: eventFields(), Params: "*watches: watch",
			Fn: k8sMerge,
			Doc: "Returns one watch that reads several, each in its own order. It ends when all have ended, and fails when " +
				"one does.",
		},
		{
			Name: "wait", Effect: runtime.Reads, Returns: "U | None", Refine: refineWait, Check: checkRef("until"),
			Fn: h.k8sWait,
			Params: refParams + ", until: string | function[truth, T] = None, *, " + waitParams +
				", await_kind=False, selector: selector = None, fields: string = None",
			Doc: docOf("k8s.wait"),
		},
		{
			Name: "skip_wait", Effect: runtime.Reads, Returns: "any", Check: checkRef("until"), Fn: h.k8sSkipWait,
			Params: refParams + ", until: string = None, *, " + clusterParams,
			Doc: "For a function that waits in a way of its own, as `rollout.wait` does. It returns `None`, and makes no " +
				"request. But in a [preview](previews.md) that has come to a change, it lists a wait for the object, with the " +
				"words `until`, and returns an opaque value that is true. The function should then return that at once.",
		},
		{
			Name: "apply", Effect: runtime.Changes, Returns: "T", Refine: refineManifest, Fn: h.k8sApply,
			Params: "manifest: manifest, *, force=False, dry_run=False, " + clusterParams + extentParams,
			Doc: "Server-side apply, as the manager `kstar`. A dict or an object gives the object; a list, a `kind: List` or " +
				"YAML text gives a list. A field that an earlier `apply`, `create` or `rollout.undo` has set, and that the " +
				"manifest lacks, is removed. One that a controller or someone's patch has set to another value is a `conflict`, " +
				"unless `force` overrides it.\n\n" +
				"A manifest that lacks fields which `kubectl apply` has set is a `conflict` too, or a warning if kstar has " +
				"applied the object before. `take_over` says that it is the whole object: those fields are removed, and values " +
				"are overridden as with `force`. `manager` says that it is a part, and names that part: the rest stays. " +
				"[Writes](guarantees.md#writes) has the details.\n\n" +
				"Several manifests are written in order, after a dry run of all. If one fails even so, the error says how many " +
				"were written. A manifest's own namespace counts, and must agree with `namespace` if that is given.",
		},
		{
			Name: "create", Effect: runtime.Changes, Returns: "T", Refine: refineManifest, Fn: h.k8sCreate,
			Params: "manifest: manifest, *, dry_run=False, " + clusterParams,
			Doc: "As `k8s.apply`, but an object that exists is a `conflict`, and a `generateName` will do for a name. An " +
				"object that was read, or its `k8s.to_dict`, makes a new one, which gets a uid of its own.",
		},
		{
			Name: "diff", Effect: runtime.Reads, Returns: "string", Fn: h.k8sDiff,
			Params: "manifest: manifest, *, force=False, " + clusterParams + extentParams,
			Doc: "Returns what `k8s.apply` would change, as a unified diff of YAML, or `\"\"` for nothing. It comes from the " +
				"server's dry run, so it has the defaults, and fails where the apply would. The values of a Secret show only as " +
				"`***`, and so does any of its annotations that may hold a copy of them.",
		},
		{
			Name: "patch", Effect: runtime.Changes, Returns: "T", Refine: refineKind("patch"), Check: checkRef("patch"),
			Fn: h.k8sPatch,
			Params: refParams + `, patch: dict | list | tuple | struct | object = None, *, ` +
				`type: "strategic" | "merge" | "json" = None, subresource: "status" | "resize" = None, ` + clusterParams +
				", dry_run=False",
			Doc: "Changes an object, and returns it. `type` is `strategic`, the default for built-in kinds; `merge`, that for " +
				"the others; or `json`, whose patch is a list of operations. `None` removes a field. `subresource` is `status` " +
				"or `resize`. With `dry_run` it returns the object as it would be.",
		},
		{
			Name: "scale", Effect: runtime.Changes, Returns: "None", Refine: refineKind("replicas"), Check: checkRef("replicas"),
			Fn:     h.k8sScale,
			Params: refParams + ", replicas: int = None, *, " + clusterParams,
			Doc:    "Sets a workload's number of replicas. It does not wait for them.",
		},
		{
			Name: "delete", Effect: runtime.Changes, Returns: "any", Check: checkRef(""), Fn: h.k8sDelete,
			Params: refParams + ", *, wait=True, missing_ok=False, " + clusterParams +
				", selector: selector = None, fields: string = None, grace: duration = None, " +
				`cascade: "background" | "foreground" | "orphan" = "background"`,
			Doc: "Deletes an object, and with `wait` returns when it is gone. Its dependents, such as a workload's pods, " +
				"follow in the background. With `cascade=\"foreground\"` they go first, and with `\"orphan\"` they stay. With " +
				"`missing_ok`, it returns whether there was one. `grace` takes the place of a pod's own grace period, and as for " +
				"kubectl is a second at least.\n\n" +
				"With a kind and a selector, as in `k8s.delete(\"pods\", selector = \"app=web\")`, it deletes the objects that " +
				"match now, and returns them. An error says how many were deleted.",
		},
		{
			Name: "secret", Effect: runtime.Reads, Returns: "secret", Params: "name: string, key: string, *, " + clusterParams,
			Fn: h.k8sSecret,
			Doc: "Returns one value of a Secret, which prints as `<secret>` and is never encoded. The `stdin` and `env` of a " +
				"command, and the `headers` and `body` of a request, take it, and keep it out of URLs and logs. With `+` and a " +
				"string it makes another. `.reveal()` gives its text. `%`, `.format` and `str` give `<secret>`, which no command " +
				"or write then takes. See [Secrets](guarantees.md#secrets).",
		},
		{
			Name: "events", Effect: runtime.Reads, Returns: "list[report]", Check: checkRef(""), Fn: h.k8sEvents,
			Params: "kind: string | object | status | event = None, name: string = None, *, " + clusterParams +
				", fields: string = None, pods=False",
			Doc: "Returns the Events that Kubernetes keeps about an object, and not about an earlier one of its name, the " +
				"oldest first. With `pods` it returns those about a workload's pods. With no object it returns those of the " +
				"namespace, which `fields` may narrow, as `\"type=Warning\"` does.\n\n" +
				"Each has `.time`, `.type`, `.reason`, `.count`, `.message`, `.namespace`, `.about`, such as `\"pod/web-0\"`, " +
				"and `.object`, which is the Event. `.redacted` is the message without the commands and URL queries that a node " +
				"quotes in it, as those of probes and hooks often hold a password.",
		},
		{
			Name: "can_i", Effect: runtime.Reads, Returns: "bool", Fn: h.k8sCanI,
			Params: "verb: string, resource: string, *, name: string = None, " + clusterParams,
			Doc:    "Returns whether the credentials have a [right](rbac.md), as in `k8s.can_i(\"create\", \"pods/exec\")`.",
		},
		{
			Name: "raw", Effect: runtime.Changes, Returns: "string", Fn: h.k8sRaw,
			Params: "path: string, *, context: string = None, timeout: duration = None",
			Doc: "Returns the text of a GET of any path of the API server, as `kubectl get --raw` does: " +
				"`json.decode(k8s.raw(\"/version\"))`. The guard rails go by the path, and `--read-only` refuses one with " +
				"`/proxy`.",
		},
		{
			Name: "contexts", Effect: runtime.Reads, Returns: "list[string]", Fn: h.k8sContexts,
			Doc: "Returns the names of the kubeconfig's contexts, sorted.",
		},
		{
			Name: "current", Effect: runtime.Reads, Returns: "current", Fn: h.k8sCurrent,
			Doc: "Returns the `.context` and `.namespace` of the calls that name none. The context is `None` where there is " +
				"no kubeconfig, as in a pod.",
		},
		{
			Name: "within", Effect: runtime.Computes, Returns: "T", Fn: k8sWithin,
			Params: "fn: function[T], *, context: string = None, namespace: string = None",
			Doc: "Calls `fn` and returns its result. Meanwhile the calls that name no context or namespace get these: in " +
				"this thread, in those that it starts, and later in what it defers. So `@std` and your own functions need not " +
				"pass them along. A value that kstar has returned still goes to the cluster that it came from. " +
				"See [Several clusters](scripts.md#several-clusters).",
		},
		{
			Name: "context_of", Effect: runtime.Computes, Returns: "string | None", Params: "obj: object | status | event",
			Fn: h.k8sContextOf,
			Doc: "Returns the `context` with which another call reaches the cluster that an object came from, as in " +
				"`k8s.create(manifest, context = k8s.context_of(owner))`. It is `None` for the default context, unless the run " +
				"has given that by name, and for an object that came from no cluster. It makes no request.",
		},
		{
			Name: "template_replaced", Effect: runtime.Computes, Returns: "bool", Params: "written: any, latest: object",
			Fn: k8sTemplateReplaced,
			Doc: "Returns whether someone else has changed a workload's pod template between two states of it. `written` is " +
				"what `k8s.apply`, `k8s.create`, `k8s.patch` or a change of `@std/rollout.star` returned, and for any other " +
				"value the result is `False`. A later change by this run does not count. It makes no request.",
		},
		{
			Name: "dig", Effect: runtime.Computes, Returns: "any", Params: "obj: any, *path, default: any = None", Fn: k8sDig,
			Doc: "Follows keys and indexes into an object, dict or list, and returns `default` as soon as one is not set: " +
				"`k8s.dig(p.object, \"spec\", \"securityContext\", \"runAsUser\", default = 0)`.",
		},
		{
			Name: "to_dict", Effect: runtime.Computes, Returns: "dict", Params: "obj: any", Fn: k8sToDict,
			Doc: "Returns a copy of an object as plain dicts and lists, which can be changed. Given the YAML text of one " +
				"manifest of a built-in kind, it returns what `k8s.apply` would read there.",
		},
		{
			Name: "quantity", Effect: runtime.Computes, Returns: "int | float", Params: "text: string | int | float",
			Fn: k8sQuantity,
			Doc: "Returns a quantity as a number, which is an int if it is whole: `\"1Gi\"` is 1073741824, and `\"250m\"` is " +
				"0.25. A number is returned as it is.",
		},
	}
}
