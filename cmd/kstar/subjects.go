package main

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/core"
)

// subjects reads arguments as kubectl does: KIND/NAME..., or KIND[,KIND...] and any names. A Ref without a name stands
// for the selected objects of its kind.
func (l *commandLine) subjects(form string) (refs []core.Ref, _ error) {
	if err := l.expect(1, len(l.arguments), form); err != nil {
		return nil, err
	}
	hasKind := func(arg string) bool { return strings.Contains(arg, "/") }
	if !slices.ContainsFunc(l.arguments, hasKind) {
		names := l.arguments[1:]
		if len(names) == 0 {
			names = []string{""}
		}
		for kind := range strings.SplitSeq(l.arguments[0], ",") {
			for _, name := range names {
				refs = append(refs, core.Ref{Kind: kind, Name: name})
			}
		}
		return refs, l.refuseNameBesideSelector(refs[0])
	}
	for _, arg := range l.arguments {
		kind, name, _ := strings.Cut(arg, "/")
		if kind == "" || name == "" || hasKind(name) { // as with an unset variable
			return nil, usageError("%q is not KIND/NAME", arg).WithHint("%s", form)
		}
		refs = append(refs, core.Ref{Kind: kind, Name: name})
	}
	return refs, l.refuseNameBesideSelector(refs[0])
}

func (l *commandLine) refuseNameBesideSelector(ref core.Ref) error {
	if ref.Name != "" && (l.selector != "" || l.allNamespaces || l.flags.Changed("field-selector")) {
		return usageError("%s is named beside a selector or -A", ref.Name).WithHint("leave out one of them")
	}
	return nil
}

// kindAsPrinted returns an object's kind as kubectl has it before a name, such as deployment.apps.
func kindAsPrinted(object *core.Object) string {
	return strings.ToLower(schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind().String())
}
