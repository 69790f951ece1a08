package sim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"
)

// admit checks an object, and fills in the defaults on which the simulator relies. It knows the
// types of built-in kinds, the rules of metadata, and the least that a pod needs.
func admit(k kind, o object, strict bool) error {
	problems := decode(o, strict)
	if len(problems) == 0 {
		problems = validation.ValidateObjectMetaAccessor(o, k.Namespaced, nameRule(k), field.NewPath("metadata"))
	}
	switch resource := k.GroupResource(); {
	case len(problems) > 0:
	case o.GroupVersionKind() != k.GroupVersionKind():
		problems = append(problems,
			field.NotSupported(field.NewPath("apiVersion"), o.GetAPIVersion(), []string{k.GroupVersion().String()}))
	case resource == podResource:
		problems = admitPodSpec(field.NewPath("spec"), as[corev1.Pod](o))
		setPodDefaults(o)
	case isControlled(o):
		problems = admitWorkload(o)
	case resource == secretResource:
		encodeStringData(o)
	case resource == definitionResource &&
		(definedKind(o).Resource == "" || definedKind(o).Kind == "" || definedKind(o).Version == ""):
		problems = append(problems, field.Required(field.NewPath("spec"), "it needs names.plural, names.kind and a version"))
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(o.GroupVersionKind().GroupKind(), o.GetName(), problems[:1])
	}
	return nil
}

func nameRule(k kind) validation.ValidateNameFunc {
	if k.Group == "rbac.authorization.k8s.io" || k.Kind == "Event" || !hasGoType(k) {
		return func(name string, _ bool) []string { return rest.IsValidPathSegmentName(name) }
	}
	return validation.NameIsDNSSubdomain
}

func encodeStringData(secret object) {
	plain, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	if secret.Object["data"] == nil {
		delete(secret.Object, "data")
	}
	for name, value := range plain {
		// This cannot fail, as data is a map.
		_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", name)
	}
	delete(secret.Object, "stringData")
}

// as returns a typed copy of an object that has been admitted.
func as[T any](o object) *T {
	typed := new(T)
	encoded, _ := json.Marshal(o.Object) // decode has done both
	_ = kjson.UnmarshalCaseSensitivePreserveInts(encoded, typed)
	return typed
}

func toObject(typed any) object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // an API type always converts
	return &unstructured.Unstructured{Object: fields}
}

func admitPodSpec(spec *field.Path, pod *corev1.Pod) (problems field.ErrorList) {
	if len(pod.Spec.Containers) == 0 {
		return append(problems, field.Required(spec.Child("containers"), ""))
	}
	var names []string
	for _, c := range containersOf(pod) {
		switch at := spec.Child(c.list).Index(c.index); {
		case len(validation.NameIsDNSLabel(c.Name, false)) > 0:
			problems = append(problems, field.Invalid(at.Child("name"), c.Name, validation.NameIsDNSLabel(c.Name, false)[0]))
		case slices.Contains(names, c.Name):
			problems = append(problems, field.Duplicate(at.Child("name"), c.Name))
		case c.Image == "":
			problems = append(problems, field.Required(at.Child("image"), ""))
		case c.list == ephemeralList && len(c.Ports)+len(c.Resources.Limits)+len(c.Resources.Requests) > 0,
			c.list == ephemeralList && (cmp.Or(c.LivenessProbe, c.ReadinessProbe, c.StartupProbe) != nil || c.Lifecycle != nil):
			problems = append(problems,
				field.Forbidden(at, "ports, resources, probes and lifecycle cannot be set for an ephemeral container"))
		}
		names = append(names, c.Name)
		for i, mount := range c.VolumeMounts {
			if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				problems = append(problems,
					field.NotFound(spec.Child(c.list).Index(c.index).Child("volumeMounts").Index(i).Child("name"), mount.Name))
			}
		}
	}
	policies := []corev1.RestartPolicy{
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever,
	}
	if policy := pod.Spec.RestartPolicy; policy != "" && !slices.Contains(policies, policy) {
		problems = append(problems, field.NotSupported(spec.Child("restartPolicy"), policy, policies))
	}
	return problems
}

func setPodDefaults(o object) {
	setDefault(o, string(corev1.RestartPolicyAlways), "spec", "restartPolicy")
	setDefault(o, corev1.DefaultSchedulerName, "spec", "schedulerName")
	setDefault(o, int64(corev1.DefaultTerminationGracePeriodSeconds), "spec", "terminationGracePeriodSeconds")
}

func setDefault(o object, value any, path ...string) {
	if set, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...); set == nil || set == "" {
		_ = unstructured.SetNestedField(o.Object, value, path...) // its parents have been checked
	}
}

// admitPodChange refuses a change to a pod's spec that the kubelet would not carry out.
func admitPodChange(current, updated object, subresource string) error {
	before, after := as[corev1.Pod](current).Spec, as[corev1.Pod](updated).Spec
	if subresource == "ephemeralcontainers" {
		for _, old := range before.EphemeralContainers {
			if !slices.ContainsFunc(after.EphemeralContainers, func(c corev1.EphemeralContainer) bool {
				return equality.Semantic.DeepEqual(c, old)
			}) {
				return apierrors.NewInvalid(current.GroupVersionKind().GroupKind(), current.GetName(), field.ErrorList{
					field.Forbidden(field.NewPath("spec", ephemeralList),
						fmt.Sprintf("existing ephemeral containers %q may not be changed", old.Name)),
				})
			}
		}
		return nil
	}
	before.SchedulingGates = after.SchedulingGates
	if decode(updated, false) == nil && !equality.Semantic.DeepEqual(before, after) {
		return notImitated("a change to a pod's spec, but for its scheduling gates")
	}
	return nil
}
