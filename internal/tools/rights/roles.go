package rights

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Heading is the first line of the roles, by which a file that may be replaced is known.
const Heading = "# Written by kstar test --rbac."

// verbOrder is the usual one.
var verbOrder = []string{"get", "list", "watch", "create", "update", "patch", "delete"}

// Roles returns a manifest for each namespace in which a right is needed, and one for the cluster, as YAML. The Role
// for whichever namespace the runbook is run in names none. All have names that begin with name.
func (n *Needs) Roles(name string) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	verbs := map[right][]string{} // by a right with no verb
	for needed := range n.rights {
		if !n.isImplied(needed) {
			verb := needed.verb
			needed.verb = ""
			verbs[needed] = append(verbs[needed], verb)
		}
	}
	out := bytes.NewBufferString(Heading + "\n")
	if len(verbs) == 0 {
		out.WriteString("# The tested runbooks have needed no rights.\n")
	}
	sorted := slices.SortedFunc(maps.Keys(verbs), compare)
	for i, needed := range sorted {
		if i > 0 && needed.scope != sorted[i-1].scope {
			out.WriteString("---\n")
		}
		if i == 0 || needed.scope != sorted[i-1].scope {
			out.WriteString(needed.header(name))
		}
		slices.SortFunc(verbs[needed], func(a, b string) int {
			return cmp.Compare(slices.Index(verbOrder, a), slices.Index(verbOrder, b))
		})
		fmt.Fprintf(out, "- {%s, verbs: [%s]}\n", needed.subject(), strings.Join(verbs[needed], ", "))
	}
	return out.Bytes()
}

// isImplied reports whether a wider right is needed too: one for any name, or in the whole cluster.
func (n *Needs) isImplied(needed right) bool {
	for _, where := range []scope{needed.scope, {isCluster: true}} {
		for _, name := range []string{needed.name, ""} {
			wider := needed
			wider.scope, wider.name = where, name
			if wider != needed && n.rights[wider] {
				return true
			}
		}
	}
	return false
}

func compare(a, b right) int {
	if a.isCluster != b.isCluster {
		return map[bool]int{false: -1, true: 1}[a.isCluster]
	}
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.path, b.path), cmp.Compare(a.group, b.group),
		cmp.Compare(a.resource, b.resource), cmp.Compare(a.name, b.name))
}

func (s scope) header(name string) string {
	const format = "apiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {%s}\nrules:\n"
	switch {
	case s.isCluster:
		return fmt.Sprintf(format, "ClusterRole", "name: "+quote(name))
	case s.namespace == "":
		return "# Apply this one in the namespace in which the runbook is run.\n" +
			fmt.Sprintf(format, "Role", "name: "+quote(name))
	}
	// Its name differs, as the Role above may be applied in this namespace too.
	return fmt.Sprintf(format, "Role", "name: "+quote(name+"-"+s.namespace)+", namespace: "+quote(s.namespace))
}

// subject returns the part of a rule that says what it is about.
func (r right) subject() string {
	if r.path != "" {
		return fmt.Sprintf("nonResourceURLs: [%s]", quote(r.path))
	}
	subject := fmt.Sprintf("apiGroups: [%s], resources: [%s]", quote(r.group), quote(r.resource))
	if r.name != "" {
		subject += fmt.Sprintf(", resourceNames: [%s]", quote(r.name))
	}
	return subject
}

// quote keeps YAML from taking a name such as "no" or "1234" for anything but text.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
