package kinds

import (
	"slices"
	"strings"
)

// BuiltIn are the kinds that a cluster serves by default, each in its preferred version, and the core group first.
var BuiltIn = builtInKinds()

// The resources that kstar itself uses.
var (
	Pods          = builtIn("Pod")
	Events        = builtIn("Event")
	Secrets       = builtIn("Secret")
	Leases        = builtIn("Lease")
	Services      = builtIn("Service")
	VolumeClaims  = builtIn("PersistentVolumeClaim")
	Jobs          = builtIn("Job")
	Nodes         = builtIn("Node")
	Definitions   = builtIn("CustomResourceDefinition")
	AccessReviews = builtIn("SelfSubjectAccessReview")

	// Workloads are the resources that select pods.
	Workloads = []Resource{
		builtIn("Deployment"), builtIn("StatefulSet"), builtIn("DaemonSet"), builtIn("ReplicaSet"), Jobs,
		builtIn("ReplicationController"), Services,
	}

	// WellKnown are those that are found without discovery, which costs requests and may be forbidden.
	WellKnown = slices.Concat([]Resource{Pods, Events, Secrets}, Workloads)
)

func builtIn(kind string) Resource {
	return BuiltIn[slices.IndexFunc(BuiltIn, func(r Resource) bool { return r.Kind == kind })]
}

func builtInKinds() (all []Resource) {
	const namespaced, clusterWide = true, false
	group := func(apiVersion string, isNamespaced bool, names ...string) {
		for _, name := range names {
			words := strings.Fields(name) // the kind, and its short names
			all = append(all, New(apiVersion, words[0], isNamespaced, words[1:]...))
		}
	}
	group("v1", namespaced, "Pod po", "ConfigMap cm", "Secret", "Event ev", "Service svc", "ServiceAccount sa",
		"ReplicationController rc", "PersistentVolumeClaim pvc", "Endpoints ep", "LimitRange limits", "PodTemplate",
		"ResourceQuota quota")
	group("v1", clusterWide, "PersistentVolume pv", "Namespace ns", "Node no", "ComponentStatus cs")
	group("apps/v1", namespaced, "Deployment deploy", "StatefulSet sts", "DaemonSet ds", "ReplicaSet rs",
		"ControllerRevision")
	group("batch/v1", namespaced, "Job", "CronJob cj")
	group("autoscaling/v2", namespaced, "HorizontalPodAutoscaler hpa")
	group("policy/v1", namespaced, "PodDisruptionBudget pdb")
	group("networking.k8s.io/v1", namespaced, "Ingress ing", "NetworkPolicy netpol")
	group("networking.k8s.io/v1", clusterWide, "IngressClass", "IPAddress ip", "ServiceCIDR")
	group("discovery.k8s.io/v1", namespaced, "EndpointSlice")
	group("events.k8s.io/v1", namespaced, "Event ev")
	group("coordination.k8s.io/v1", namespaced, "Lease")
	group("storage.k8s.io/v1", namespaced, "CSIStorageCapacity")
	group("storage.k8s.io/v1", clusterWide, "StorageClass sc", "CSIDriver", "CSINode", "VolumeAttachment",
		"VolumeAttributesClass vac")
	group("scheduling.k8s.io/v1", clusterWide, "PriorityClass pc")
	group("node.k8s.io/v1", clusterWide, "RuntimeClass")
	group("resource.k8s.io/v1", namespaced, "ResourceClaim", "ResourceClaimTemplate")
	group("resource.k8s.io/v1", clusterWide, "DeviceClass", "ResourceSlice", "DeviceTaintRule")
	group("rbac.authorization.k8s.io/v1", namespaced, "Role", "RoleBinding")
	group("rbac.authorization.k8s.io/v1", clusterWide, "ClusterRole", "ClusterRoleBinding")
	group("certificates.k8s.io/v1", namespaced, "PodCertificateRequest")
	group("certificates.k8s.io/v1", clusterWide, "CertificateSigningRequest csr", "ClusterTrustBundle")
	group("admissionregistration.k8s.io/v1", clusterWide, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy",
		"MutatingAdmissionPolicyBinding")
	group("flowcontrol.apiserver.k8s.io/v1", clusterWide, "FlowSchema", "PriorityLevelConfiguration")
	group("storagemigration.k8s.io/v1", clusterWide, "StorageVersionMigration")
	group("authorization.k8s.io/v1", clusterWide, "SelfSubjectAccessReview")
	group("apiextensions.k8s.io/v1", clusterWide, "CustomResourceDefinition crd crds")
	group("apiregistration.k8s.io/v1", clusterWide, "APIService")
	return all
}
