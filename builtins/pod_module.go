package builtins

import "github.com/kstar-run/kstar/runtime"

// podBuiltins declares the pod module, in the order of the manual.
func (h host) podBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		{
			Name: "exec", Effect: runtime.Changes, Returns: "result", Params: execParams,
			Doc: docOf("pod.exec"), Fn: h.waitFor(h.remoteCommand),
		},
		{
			Name: "watch", Effect: runtime.Reads, Returns: "watch[core.v1.Pod]", Yields: eventFields(),
			Params: watchParams, Doc: docOf("pod.watch"), Fn: h.podWatch,
		},
		{
			Name: "debug", Effect: runtime.Changes, Returns: "result",
			Params: "target: target, command: command = None, *, args: list[string | int] | tuple = None, " +
				debugContainerParams + ", wait=True, check=True, echo: echo = False, " + clusterParams + debugCopyParams,
			Doc: docOf("pod.debug"), Fn: h.podDebug,
		},
		{
			Name: "status", Effect: runtime.Reads, Returns: "status",
			Params: "target: target, *, " + clusterParams, Doc: docOf("pod.status"), Fn: h.podStatus,
		},
		{
			Name: "list", Effect: runtime.Reads, Returns: "list[status]", Fn: h.podList,
			Params: "selector: selector = None, *, fields: string = None, " + clusterParams,
			Doc: "Returns the Status of each selected pod, sorted by namespace and name. `fields` is a field selector, such " +
				"as `\"spec.nodeName=node-1\"`.",
		},
		{
			Name: "status_of", Effect: runtime.Computes, Returns: "T", Refine: refineStatusOf, Fn: podStatusOf,
			Params: "obj: object | dict",
			Doc: "Computes a Status from a pod object or dict. It makes no request, so `.status` is worded as by the newest " +
				"Kubernetes.",
		},
		{
			Name: "stream", Effect: runtime.Changes, Returns: "stream", Params: execParams,
			Doc: docOf("pod.stream"), Fn: h.streamOf(h.remoteCommand),
		},
		{
			Name: "shell", Effect: runtime.Changes, Returns: "result",
			Params: "target: target, command: command = None, *, container: string = None, " +
				"image: string = None, check=True, " + clusterParams,
			Doc: docOf("pod.shell"), Fn: h.podShell,
		},
		{
			Name: "start", Effect: runtime.Changes, Returns: "process",
			Params: "target: target, command: command, *, id: string, container: string = None, " + commandParams +
				", read_only=False, " + clusterParams,
			Doc: docOf("pod.start"), Fn: h.podStart,
		},
		{
			Name: "join", Effect: runtime.Reads, Returns: "process", Fn: h.podJoin,
			Params: "target: target, id: string, *, container: string = None, " + clusterParams,
			Doc: "Returns the [Process](#podstart) of an id, whichever kstar started it. It never starts anything: an unknown " +
				"id is `not_found`.",
		},
		{
			Name: "session", Effect: runtime.Reads, Returns: "session",
			Params: "target: target, *, container: string = None, " + clusterParams,
			Doc:    docOf("pod.session"), Fn: h.podSession,
		},
		{
			Name: "debug_session", Effect: runtime.Changes, Returns: "session",
			Params: "target: target, *, " + debugContainerParams + `, ttl: duration = "1h", ` + clusterParams + debugCopyParams,
			Doc:    docOf("pod.debug_session"), Fn: h.podDebugSession,
		},
		{
			Name: "logs", Effect: runtime.Reads, Returns: "T", Refine: refineBySelector("string", "dict[string, string]"),
			Check: checkTargetOrSelector, Fn: h.podLogs,
			Params: "target: target = None, *, " + logParams + ", previous=False, timestamps=False, max_output: int = None, " +
				clusterParams + ", selector: selector = None, fields: string = None",
			Doc: "Returns a container's log as a string, whole up to the moment of the call. `since` is a duration or a time, " +
				"`tail` a number of lines, and `previous` means its run before the latest. A node serves only a log's current " +
				"file, by default 10 MiB at most. A log that it has removed is `not_found`.\n\n" +
				"With a selector in place of a target it returns a dict of logs by pod, or across namespaces by `NAMESPACE/POD`. " +
				"A pod whose container has had no such run is left out, with a warning.",
		},
		{
			Name: "follow", Effect: runtime.Reads, Returns: "logs", Doc: docOf("pod.follow"), Fn: h.podFollow,
			Params: "target: target = None, *, selector: selector = None, fields: string = None, " + logParams + ", " +
				clusterParams,
		},
		{
			Name: "wait", Effect: runtime.Reads, Returns: "T", Refine: refineBySelector("status | None", "list[status]"),
			Params: `target: target = None, until: string | function[truth, status] = "ready", *, ` +
				"selector: selector = None, fields: string = None, count=1, " + waitParams,
			Doc: docOf("pod.wait"), Check: checkPodState, Fn: h.podWait,
		},
		{
			Name: "evict", Effect: runtime.Changes, Returns: "None", Params: "target: target, *, " + waitParams, Fn: h.podEvict,
			Doc: "Deletes one pod as soon as its disruption budget allows, and returns when it is gone. A timeout says what " +
				"held it back. In a namespace that is being deleted it only waits.",
		},
		{
			Name: "top", Effect: runtime.Reads, Returns: "list[usage]", Fn: h.podTop,
			Params: "selector: selector = None, *, fields: string = None, " + clusterParams,
			Doc: "Returns what each selected pod uses, from the metrics API: `.name`, `.namespace`, `.cpu` in cores, " +
				"`.memory` in bytes, the sample's `.time`, and `.containers`, each with `.name`, `.cpu` and `.memory`. Compare " +
				"them with `k8s.quantity`. As in `kubectl top`, a pod with no sample yet is left out. Without metrics-server it " +
				"is `not_found`.",
		},
		{
			Name: "read", Effect: runtime.Reads, Returns: "T", Refine: refineBinary, Fn: h.podRead,
			Params: "target: target, path: string, *, binary=False, " + transferParams,
			Doc: "Returns a container's file of up to 256 MiB as a string, less a byte order mark, or with `binary` as the " +
				"bytes that it has. Its needs and errors are those of `pod.download`.",
		},
		{
			Name: "write", Effect: runtime.Changes, Returns: "None", Fn: h.podWrite,
			Params: "target: target, path: string, data: string | bytes | secret, *, mode: int = None, " + transferParams,
			Doc: "Writes a string, bytes or a secret to a container's file, all or nothing, and makes the folders above it. A " +
				"file that it replaces keeps its owner. `mode` defaults to that file's, or `0o644`. Its needs and errors are " +
				"those of `pod.upload`.",
		},
		{
			Name: "download", Effect: runtime.Changes, Returns: "None",
			Params: "target: target, remote: string, local: string, *, " + copyParams,
			Doc:    docOf("pod.download"), Fn: h.podCopy(download),
		},
		{
			Name: "upload", Effect: runtime.Changes, Returns: "None", Fn: h.podCopy(upload),
			Params: "target: target, local: string, remote: string, *, " + copyParams,
			Doc: "`pod.download` the other way round. A cut is `lost`: the copy may have been made, but no file is half " +
				"written, so it is safe to try again. A file does not replace a link, and none can replace one that is mounted " +
				"by itself. A reader can see part of a file that is written in place to keep its owner.",
		},
		{
			Name: "forward", Effect: runtime.Changes, Returns: "forward",
			Params: "target: target, port: int | string, *, local_port=0, " + clusterParams,
			Doc:    docOf("pod.forward"), Fn: h.podForward,
		},
	}
}
