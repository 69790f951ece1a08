package main

import "github.com/kstar-run/kstar/internal/fault"

// A substitute is what kstar has in the place of one of kubectl's commands. The zero value means nothing.
type substitute struct {
	command  string // of kstar's, with what it does
	function string // a builtin or a function of @std, as "kstar doc" names it
}

// kubectlCommands returns those of kubectl's commands that kstar lacks.
func kubectlCommands() map[string]substitute {
	return map[string]substitute{
		"get":      {command: "kstar status lists pods", function: "k8s.get"},
		"describe": {command: "kstar status TYPE/NAME explains what is wrong", function: "triage.explain"},

		"annotate": {function: "k8s.patch"},
		"apply":    {function: "k8s.apply"},
		"auth":     {function: "k8s.can_i"},
		"cordon":   {function: "node.cordon"},
		"create":   {function: "k8s.create"},
		"delete":   {function: "k8s.delete"},
		"diff":     {function: "k8s.diff"},
		"drain":    {function: "node.drain"},
		"events":   {function: "k8s.events"},
		"label":    {function: "k8s.patch"},
		"patch":    {function: "k8s.patch"},
		"scale":    {function: "k8s.scale"},
		"set":      {function: "rollout.set_image"},
		"top":      {function: "pod.top"},
		"uncordon": {function: "node.uncordon"},

		"alpha": {}, "api-resources": {}, "api-versions": {}, "attach": {}, "autoscale": {}, "certificate": {},
		"cluster-info": {}, "config": {}, "edit": {}, "explain": {}, "expose": {}, "kuberc": {}, "kustomize": {},
		"options": {}, "plugin": {}, "proxy": {}, "replace": {}, "taint": {},
	}
}

// refuseKubectlCommand returns the error for a line whose command only kubectl has, and nil for any other.
func refuseKubectlCommand(args []string) error {
	commands := kubectlCommands()
	for at, name := range args {
		if instead, isKubectls := commands[name]; isKubectls && areAllFlags(args[:at]) {
			return instead.refusalOf(name)
		}
	}
	return nil
}

// areAllFlags reports whether args are flags with their values, as may stand before a command of kubectl's.
func areAllFlags(args []string) bool {
	flags := newSettings().kubectlFlags()
	flags.ParseErrorsAllowlist.UnknownFlags = true
	return flags.Parse(args) == nil && flags.NArg() == 0
}

func (s substitute) refusalOf(name string) *fault.Error {
	hint := "use kubectl " + name
	if s.function != "" {
		hint = "a script can call " + s.function + " (see kstar doc " + s.function + "); or " + hint
	}
	if s.command != "" {
		hint = s.command + ", and " + hint
	}
	return usageError("%s is a command of kubectl's, which kstar does not have", name).WithHint("%s", hint)
}
