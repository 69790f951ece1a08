package sim

import (
	"maps"
	"slices"
	"strings"

	"github.com/robfig/cron/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxCronJobName leaves room for the time in the names of its Jobs.
const maxCronJobName = 52

// validateWrite refuses what a client has written, if a real server would. A fixture need not be so complete, so what
// was wrong with the object before is let pass. Both have been admitted, and for a new object current is nil.
func validateWrite(current, updated object) error {
	problems := validate(updated)
	if current != nil {
		earlier := validate(current)
		problems = slices.DeleteFunc(problems, func(problem *field.Error) bool {
			return slices.ContainsFunc(earlier, func(e *field.Error) bool { return e.Error() == problem.Error() })
		})
		problems = append(validateChange(current, updated), problems...)
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(updated.GroupVersionKind().GroupKind(), updated.GetName(), problems)
	}
	return nil
}

// validate has those of the API server's rules that manifests most often break.
func validate(o object) field.ErrorList {
	spec, name := field.NewPath("spec"), field.NewPath("metadata", "name")
	switch o.GroupVersionKind().GroupKind().String() {
	case "Pod":
		return validateContainers(spec, as[corev1.Pod](o))
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps":
		return validateWorkload(spec, as[workload](o))
	case "Job.batch":
		return validateTemplate(spec.Child("template"), as[workload](o).Spec.Template)
	case "CronJob.batch":
		return validateCronJob(spec, as[batchv1.CronJob](o))
	case "ConfigMap":
		configMap := as[corev1.ConfigMap](o)
		data := map[string][]byte{}
		maps.Copy(data, configMap.BinaryData)
		for key, value := range configMap.Data {
			data[key] = []byte(value)
		}
		return validateData(data)
	case "Secret":
		return validateSecret(as[corev1.Secret](o))
	case "Service":
		return append(invalid(name, o.GetName(), validation.IsDNS1123Label(o.GetName())),
			validateService(spec, as[corev1.Service](o).Spec)...)
	case "Namespace":
		return invalid(name, o.GetName(), validation.IsDNS1123Label(o.GetName()))
	case "PersistentVolumeClaim":
		claim := as[corev1.PersistentVolumeClaim](o).Spec
		if len(claim.AccessModes) == 0 || claim.Resources.Requests.Storage().Sign() <= 0 {
			return field.ErrorList{field.Required(spec, "it needs accessModes and resources.requests.storage")}
		}
	case "PodDisruptionBudget.policy":
		budget := as[policyv1.PodDisruptionBudget](o).Spec
		if budget.MinAvailable != nil && budget.MaxUnavailable != nil {
			return field.ErrorList{field.Forbidden(spec, "minAvailable and maxUnavailable cannot be both set")}
		}
	}
	return nil
}

// invalid turns the messages of package validation into problems.
func invalid(at *field.Path, value any, messages []string) (problems field.ErrorList) {
	for _, message := range messages {
		problems = append(problems, field.Invalid(at, value, message))
	}
	return problems
}

func validateWorkload(at *field.Path, w *workload) field.ErrorList {
	problems := validateTemplate(at.Child("template"), w.Spec.Template)
	if policy := w.Spec.Template.Spec.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		problems = append(problems, field.NotSupported(at.Child("template", "spec", "restartPolicy"), policy,
			[]corev1.RestartPolicy{corev1.RestartPolicyAlways}))
	}
	if w.Spec.Template.Spec.ActiveDeadlineSeconds != nil {
		problems = append(problems, field.Forbidden(at.Child("template", "spec", "activeDeadlineSeconds"),
			"activeDeadlineSeconds in "+w.Kind+" is not Supported"))
	}
	if s := w.Spec.Strategy; s.Type == appsv1.RecreateDeploymentStrategyType && s.RollingUpdate != nil {
		problems = append(problems, field.Forbidden(at.Child("strategy", "rollingUpdate"),
			"may not be specified when strategy `type` is 'Recreate'"))
	}
	if s := w.Spec.UpdateStrategy; w.Kind == "StatefulSet" && s.Type == appsv1.OnDeleteStatefulSetStrategyType &&
		s.RollingUpdate != nil {
		problems = append(problems, field.Invalid(at.Child("updateStrategy", "rollingUpdate"), field.OmitValueType{},
			"only allowed for updateStrategy 'RollingUpdate'"))
	}
	return problems
}

func validateTemplate(at *field.Path, template corev1.PodTemplateSpec) field.ErrorList {
	return slices.Concat(
		metavalidation.ValidateLabels(template.Labels, at.Child("labels")),
		apivalidation.ValidateAnnotations(template.Annotations, at.Child("annotations")),
		validateContainers(at.Child("spec"), &corev1.Pod{Spec: template.Spec}))
}

func validateContainers(spec *field.Path, pod *corev1.Pod) (problems field.ErrorList) {
	for _, c := range containersOf(pod) {
		at := spec.Child(c.list).Index(c.index)
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
			request := c.Resources.Requests[name]
			if limit, isLimited := c.Resources.Limits[name]; isLimited && request.Cmp(limit) > 0 {
				problems = append(problems, field.Invalid(at.Child("resources", "requests"), request.String(),
					"must be less than or equal to "+string(name)+" limit of "+limit.String()))
			}
		}
		for i, port := range c.Ports {
			problems = append(problems, invalid(at.Child("ports").Index(i).Child("containerPort"), port.ContainerPort,
				validation.IsValidPortNum(int(port.ContainerPort)))...)
			if port.Name != "" {
				problems = append(problems,
					invalid(at.Child("ports").Index(i).Child("name"), port.Name, validation.IsValidPortName(port.Name))...)
			}
		}
		for i, variable := range c.Env {
			if variable.Value != "" && variable.ValueFrom != nil {
				problems = append(problems, field.Invalid(at.Child("env").Index(i).Child("valueFrom"), "",
					"may not be specified when `value` is not empty"))
			}
		}
	}
	return problems
}

func validateCronJob(at *field.Path, job *batchv1.CronJob) field.ErrorList {
	template, templateAt := job.Spec.JobTemplate.Spec.Template, at.Child("jobTemplate", "spec", "template")
	problems := admitPodSpec(templateAt.Child("spec"), &corev1.Pod{Spec: template.Spec})
	problems = append(problems, validateTemplate(templateAt, template)...)
	if policy := template.Spec.RestartPolicy; policy == "" || policy == corev1.RestartPolicyAlways {
		problems = append(problems,
			field.Required(templateAt.Child("spec", "restartPolicy"), `valid values: "OnFailure", "Never"`))
	}
	if len(job.Name) > maxCronJobName {
		problems = append(problems,
			field.Invalid(field.NewPath("metadata", "name"), job.Name, validation.MaxLenError(maxCronJobName)))
	}
	if strings.Contains(job.Spec.Schedule, "TZ") {
		return append(problems, field.Invalid(at.Child("schedule"), job.Spec.Schedule,
			"cannot use TZ or CRON_TZ in schedule, use timeZone field instead"))
	}
	if _, err := cron.ParseStandard(job.Spec.Schedule); err != nil {
		problems = append(problems, field.Invalid(at.Child("schedule"), job.Spec.Schedule, err.Error()))
	}
	return problems
}

func validateData(data map[string][]byte) (problems field.ErrorList) {
	at, size := field.NewPath("data"), 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		problems = append(problems, invalid(at.Key(key), key, validation.IsConfigMapKey(key))...)
		size += len(data[key])
	}
	if size > corev1.MaxSecretSize {
		problems = append(problems, field.TooLong(at, field.OmitValueType{}, corev1.MaxSecretSize))
	}
	return problems
}

func validateSecret(secret *corev1.Secret) field.ErrorList {
	problems := validateData(secret.Data)
	required := map[corev1.SecretType][]string{
		corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
		corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	}
	for _, key := range required[secret.Type] {
		if _, found := secret.Data[key]; !found {
			problems = append(problems, field.Required(field.NewPath("data").Key(key), ""))
		}
	}
	return problems
}

func validateService(spec *field.Path, service corev1.ServiceSpec) (problems field.ErrorList) {
	isHeadless := service.ClusterIP == corev1.ClusterIPNone || slices.Contains(service.ClusterIPs, corev1.ClusterIPNone)
	if len(service.Ports) == 0 && !isHeadless && service.Type != corev1.ServiceTypeExternalName {
		problems = append(problems, field.Required(spec.Child("ports"), ""))
	}
	for i, port := range service.Ports {
		at := spec.Child("ports").Index(i)
		problems = append(problems, invalid(at.Child("port"), port.Port, validation.IsValidPortNum(int(port.Port)))...)
		if port.Name == "" && len(service.Ports) > 1 {
			problems = append(problems, field.Required(at.Child("name"), ""))
		}
	}
	return problems
}
