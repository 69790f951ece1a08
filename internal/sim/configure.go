package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// The callers of everything in this file hold the lock.

// shellAnnotation on a pod says, as "true" or "false", whether its images have a shell.
const shellAnnotation = simGroup + "/shell"

var (
	shellLessImage    = regexp.MustCompile(`distroless|(^|/)(pause|scratch)([:@]|$)`)
	variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
)

// configure returns the inside of a container and its command line.
// Beside an error they lack only what that names.
func (c *Cluster) configure(box *sandbox, spec container) (shell.Options, []string, error) {
	pod := spec.pod
	own := cmp.Or(spec.SecurityContext, &corev1.SecurityContext{})
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	options := shell.Options{
		Hostname: cmp.Or(pod.Spec.Hostname, pod.Name),
		Dir:      spec.WorkingDir,
		UID:      *cmp.Or(own.RunAsUser, shared.RunAsUser, new(int64)),
		Bare:     shellLessImage.MatchString(spec.Image),
		ReadOnly: isTrue(own.ReadOnlyRootFilesystem),
		Mounts:   map[string]*shell.File{},
		Warn:     c.shellWarner(&c.soundness.first),
		Defined:  c.definitions(box.key, spec.Name),
	}
	switch origin := c.originOf(box.key); {
	case origin == recorded: // which knows better than the image's name
		options.Bare = false
	case origin != made && spec.list == initList:
		options.Warn = c.shellWarner(&c.soundness.ofSetUp)
	}
	if says, set := pod.Annotations[shellAnnotation]; set && spec.list != ephemeralList {
		options.Bare = says == "false"
	}
	if target := box.runs[spec.target]; target != nil {
		options.Target = target.machine
	}

	env, err := c.environment(spec)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		options.Env = append(options.Env, name+"="+env[name])
	}
	for _, mount := range spec.VolumeMounts {
		volume, volumeErr := c.volume(box, pod, mount.Name)
		if volume.Get(mount.SubPath) == nil {
			volume.Put(mount.SubPath, shell.NewFolder())
		}
		options.Mounts[mount.MountPath], err = volume.Get(mount.SubPath), cmp.Or(err, volumeErr)
	}
	argv := slices.Concat(spec.Command, spec.Args)
	for i := range argv {
		argv[i] = expandReferences(argv[i], env)
	}
	return options, argv, err
}

// expandReferences does as the kubelet does with $(NAME) and $$.
func expandReferences(text string, env map[string]string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		if value, known := env[reference[2:len(reference)-1]]; known {
			return value
		}
		return reference
	})
}

func (c *Cluster) environment(spec container) (map[string]string, error) {
	env, namespace := map[string]string{}, spec.pod.Namespace
	var problems []error
	for _, source := range spec.EnvFrom {
		var values map[string]string
		var err error
		if ref := source.ConfigMapRef; ref != nil {
			values, err = c.dataOf(configMapResource, namespace, ref.Name, ref.Optional)
		} else if ref := source.SecretRef; ref != nil {
			values, err = c.dataOf(secretResource, namespace, ref.Name, ref.Optional)
		}
		for name, value := range values {
			env[source.Prefix+name] = value
		}
		problems = append(problems, err)
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = expandReferences(variable.Value, env)
		} else if value, err := c.valueFrom(spec.pod, variable.ValueFrom); err == nil {
			env[variable.Name] = value
		} else if !errors.Is(err, errLeftUnset) {
			problems = append(problems, err)
		}
	}
	return env, cmp.Or(problems...)
}

var errLeftUnset = errors.New("the variable is left unset")

func (c *Cluster) valueFrom(pod *corev1.Pod, source *corev1.EnvVarSource) (string, error) {
	resource, selector := secretResource, source.SecretKeyRef
	if ref := source.ConfigMapKeyRef; ref != nil {
		resource, selector = configMapResource, (*corev1.SecretKeySelector)(ref)
	}
	if selector == nil {
		if source.FieldRef != nil {
			path := strings.FieldsFunc(source.FieldRef.FieldPath, func(r rune) bool { return r == '.' })
			if value, found, _ := unstructured.NestedString(toObject(pod).Object, path...); found {
				return value, nil
			}
		}
		return "", errLeftUnset
	}
	values, err := c.dataOf(resource, pod.Namespace, selector.Name, selector.Optional)
	switch value, found := values[selector.Key]; {
	case found || err != nil:
		return value, err
	case isTrue(selector.Optional):
		return "", errLeftUnset
	}
	return "", fmt.Errorf("couldn't find key %s in %s %q",
		selector.Key, strings.TrimSuffix(resource.Resource, "s"), selector.Name)
}

// dataOf returns what a ConfigMap or a Secret holds.
func (c *Cluster) dataOf(
	resource schema.GroupResource, namespace, name string, optional *bool,
) (map[string]string, error) {
	values := map[string]string{}
	var binary map[string][]byte
	switch stored := c.objects[newKey(resource, namespace, name)]; {
	case stored == nil && isTrue(optional):
	case stored == nil:
		return values, fmt.Errorf("%s %q not found", strings.TrimSuffix(resource.Resource, "s"), name)
	case resource == secretResource:
		binary = as[corev1.Secret](stored).Data
	default:
		configMap := as[corev1.ConfigMap](stored)
		maps.Copy(values, configMap.Data)
		binary = configMap.BinaryData
	}
	for name, value := range binary {
		values[name] = string(value)
	}
	return values, nil
}

// volume returns one of a pod's volumes. But for those of a ConfigMap or a Secret, it starts empty.
func (c *Cluster) volume(box *sandbox, pod *corev1.Pod, name string) (folder *shell.File, err error) {
	folder = box.volumes[name]
	if folder != nil {
		return folder, nil
	}
	var source corev1.Volume
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		source = pod.Spec.Volumes[i]
	}
	var values map[string]string
	var items []corev1.KeyToPath
	var mode *int32
	if from := source.ConfigMap; from != nil {
		values, err = c.dataOf(configMapResource, pod.Namespace, from.Name, from.Optional)
		items, mode = from.Items, from.DefaultMode
	} else if from := source.Secret; from != nil {
		values, err = c.dataOf(secretResource, pod.Namespace, from.SecretName, from.Optional)
		items, mode = from.Items, from.DefaultMode
	}
	folder = shell.NewFolder()
	for key, value := range values {
		item := corev1.KeyToPath{Path: key}
		if i := slices.IndexFunc(items, func(item corev1.KeyToPath) bool { return item.Key == key }); i >= 0 {
			item = items[i]
		} else if len(items) > 0 {
			continue
		}
		newFile := shell.NewFile
		if *cmp.Or(item.Mode, mode, new(int32))&0o111 != 0 {
			newFile = shell.NewExecutable
		}
		folder.Put(item.Path, newFile(value))
	}
	if values != nil {
		folder.Protect()
	}
	if err == nil {
		box.volumes[name] = folder
	}
	return folder, err
}
