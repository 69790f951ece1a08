package write

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// The server fills in some fields because of others. No manifest has had them, so an apply leaves them in place when
// their reason goes. This file knows those that then make the object invalid, or bring the reason back.

var (
	typePath  = fieldpath.MakePathOrDie("spec", "type")
	portsPath = fieldpath.MakePathOrDie("spec", "ports")
)

// forbiddenByStrategy returns the parameters of a rolling update, if the manifest has a strategy that forbids them.
func (o *ownership) forbiddenByStrategy() *fieldpath.Set {
	field := map[string]string{"Deployment": "strategy", "StatefulSet": "updateStrategy"}[o.manifest.GetKind()]
	strategy := valueAt(o.manifest.Object, fieldpath.MakePathOrDie("spec", field, "type"))
	forbids := strategy == string(appsv1.RecreateDeploymentStrategyType) ||
		strategy == string(appsv1.OnDeleteStatefulSetStrategyType)
	if !forbids || o.manifest.GroupVersionKind().Group != appsv1.GroupName {
		return fieldpath.NewSet()
	}
	parameters := fieldpath.MakePathOrDie("spec", field, "rollingUpdate")
	return fieldpath.NewSet(parameters).Union(below(o.owned, parameters))
}

// goingWith returns the fields that must be removed together with the given ones.
func (o *ownership) goingWith(removed *fieldpath.Set) *fieldpath.Set {
	return o.lacking(o.accountAliases(removed).Union(o.unusedNodePorts(removed)))
}

// accountAliases returns the deprecated twin of each serviceAccountName. The server copies each to the other.
func (o *ownership) accountAliases(removed *fieldpath.Set) *fieldpath.Set {
	aliases := fieldpath.NewSet()
	for path := range removed.All() {
		if o.isAccountName(path) {
			aliases.Insert(append(path[:len(path)-1].Copy(), fieldpath.FieldNameElement("serviceAccount")))
		}
	}
	return aliases
}

func (o *ownership) isAccountName(path fieldpath.Path) bool {
	return isField(path[len(path)-1], "serviceAccountName") && o.manifest.isBuiltIn()
}

// unusedNodePorts returns the node ports of a Service that is to have a type without them. The server drops them by
// itself only if no port is added at the same time.
func (o *ownership) unusedNodePorts(removed *fieldpath.Set) *fieldpath.Set {
	nodePorts := fieldpath.NewSet()
	next := valueAt(o.manifest.Object, typePath)
	hasNone := removed.Has(typePath) ||
		next == string(corev1.ServiceTypeClusterIP) || next == string(corev1.ServiceTypeExternalName)
	if !hasNone || !o.manifest.is(kinds.Services) {
		return nodePorts
	}
	for path := range below(o.owned, portsPath).All() {
		if len(path) > len(portsPath) {
			nodePorts.Insert(append(path[:len(portsPath)+1].Copy(), fieldpath.FieldNameElement("nodePort")))
		}
	}
	return nodePorts
}
