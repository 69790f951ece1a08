package sim

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// changes are those of an update that are not allowed. They show no value, as one may be a secret.
type changes field.ErrorList

// immutable notes a field that differs. Its caller fills in a default, as the simulator has not.
func (c *changes) immutable(path string, before, after any) {
	if !equality.Semantic.DeepEqual(before, after) {
		names := strings.Split(path, ".")
		*c = append(*c, field.Forbidden(field.NewPath(names[0], names[1:]...), apivalidation.FieldImmutableErrorMsg))
	}
}

// validateChange returns the changes to fields that are immutable.
func validateChange(current, updated object) field.ErrorList {
	var c changes
	switch current.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "DaemonSet.apps", "ReplicaSet.apps":
		c.immutable("spec.selector", as[workload](current).Spec.Selector, as[workload](updated).Spec.Selector)
	case "StatefulSet.apps":
		c.ofStatefulSet(as[appsv1.StatefulSet](current).Spec, as[appsv1.StatefulSet](updated).Spec)
	case "Job.batch":
		c.ofJob(as[batchv1.Job](current).Spec, as[batchv1.Job](updated).Spec)
	case "ConfigMap":
		before, after := as[corev1.ConfigMap](current), as[corev1.ConfigMap](updated)
		if isTrue(before.Immutable) {
			c.immutable("immutable", before.Immutable, after.Immutable)
			c.immutable("data", before.Data, after.Data)
			c.immutable("binaryData", before.BinaryData, after.BinaryData)
		}
	case "Secret":
		before, after := as[corev1.Secret](current), as[corev1.Secret](updated)
		c.immutable("type", cmp.Or(before.Type, corev1.SecretTypeOpaque), cmp.Or(after.Type, corev1.SecretTypeOpaque))
		if isTrue(before.Immutable) {
			c.immutable("immutable", before.Immutable, after.Immutable)
			c.immutable("data", before.Data, after.Data)
		}
	case "Service":
		c.ofService(as[corev1.Service](current).Spec, as[corev1.Service](updated).Spec)
	case "PersistentVolumeClaim":
		c.ofClaim(as[corev1.PersistentVolumeClaim](current), as[corev1.PersistentVolumeClaim](updated).Spec)
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		before, after := as[rbacv1.RoleBinding](current).RoleRef, as[rbacv1.RoleBinding](updated).RoleRef
		c.immutable("roleRef", before.Kind+"/"+before.Name, after.Kind+"/"+after.Name)
	case "StorageClass.storage.k8s.io":
		before, after := as[storagev1.StorageClass](current), as[storagev1.StorageClass](updated)
		c.immutable("provisioner", before.Provisioner, after.Provisioner)
		c.immutable("parameters", before.Parameters, after.Parameters)
	}
	return field.ErrorList(c)
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (c *changes) ofStatefulSet(before, after appsv1.StatefulSetSpec) {
	claims := func(spec appsv1.StatefulSetSpec) []corev1.PersistentVolumeClaim {
		for i, claim := range spec.VolumeClaimTemplates {
			claim.Spec.VolumeMode = cmp.Or(claim.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
			spec.VolumeClaimTemplates[i] = corev1.PersistentVolumeClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec}
		}
		return spec.VolumeClaimTemplates
	}
	c.immutable("spec.selector", before.Selector, after.Selector)
	c.immutable("spec.serviceName", before.ServiceName, after.ServiceName)
	c.immutable("spec.volumeClaimTemplates", claims(before), claims(after))
	c.immutable("spec.podManagementPolicy", cmp.Or(before.PodManagementPolicy, appsv1.OrderedReadyPodManagement),
		cmp.Or(after.PodManagementPolicy, appsv1.OrderedReadyPodManagement))
}

func (c *changes) ofJob(before, after batchv1.JobSpec) {
	if isTrue(before.Suspend) { // a queue may then say where its pods are to run
		old, changed := &before.Template, after.Template
		old.Labels, old.Annotations = changed.Labels, changed.Annotations
		old.Spec.NodeSelector, old.Spec.Affinity = changed.Spec.NodeSelector, changed.Spec.Affinity
		old.Spec.Tolerations, old.Spec.SchedulingGates = changed.Spec.Tolerations, changed.Spec.SchedulingGates
		for i := range min(len(old.Spec.Containers), len(changed.Spec.Containers)) { // from Kubernetes 1.36 on
			old.Spec.Containers[i].Resources = changed.Spec.Containers[i].Resources
		}
	}
	mode := cmp.Or(before.CompletionMode, new(batchv1.NonIndexedCompletion))
	c.immutable("spec.selector", before.Selector, after.Selector)
	c.immutable("spec.template", before.Template, after.Template)
	c.immutable("spec.completionMode", mode, cmp.Or(after.CompletionMode, new(batchv1.NonIndexedCompletion)))
	if *mode == batchv1.NonIndexedCompletion {
		c.immutable("spec.completions", cmp.Or(before.Completions, new(int32(1))), cmp.Or(after.Completions, new(int32(1))))
	}
}

// ofService takes a Service with no clusterIP to have one, as a server would have given it that.
func (c *changes) ofService(before, after corev1.ServiceSpec) {
	if before.Type != corev1.ServiceTypeExternalName && after.ClusterIP != "" &&
		(before.ClusterIP != "" || after.ClusterIP == corev1.ClusterIPNone) {
		c.immutable("spec.clusterIP", before.ClusterIP, after.ClusterIP)
	}
}

func (c *changes) ofClaim(claim *corev1.PersistentVolumeClaim, after corev1.PersistentVolumeClaimSpec) {
	before := claim.Spec
	c.immutable("spec.accessModes", before.AccessModes, after.AccessModes)
	if before.StorageClassName != nil {
		c.immutable("spec.storageClassName", before.StorageClassName, after.StorageClassName)
	}
	if before.VolumeName != "" {
		c.immutable("spec.volumeName", before.VolumeName, after.VolumeName)
	}
	// A request may be lowered only while the volume has not grown to it.
	wanted, capacity := after.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	if wanted.Cmp(*before.Resources.Requests.Storage()) < 0 && (capacity.IsZero() || wanted.Cmp(*capacity) <= 0) {
		*c = append(*c,
			field.Forbidden(field.NewPath("spec", "resources", "requests", "storage"), "a claim cannot be made smaller"))
	}
}
