package debug

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// debugSecurity returns the security context for the profile and user, or nil if they need none.
func debugSecurity(pod *corev1.Pod, target corev1.Container, options Options) (*corev1.SecurityContext, error) {
	security := corev1.SecurityContext{RunAsUser: options.User}
	switch options.Profile {
	case "", "baseline":
	case "general":
		security.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"SYS_PTRACE"}}
	case "netadmin":
		security.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}
	case "sysadmin":
		security.Privileged = new(true)
	case "restricted":
		security.RunAsNonRoot = new(true)
		security.AllowPrivilegeEscalation = new(false)
		security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	default:
		return nil, fault.New(fault.Invalid,
			"profile: got %q, want baseline, general, restricted, netadmin or sysadmin", options.Profile)
	}

	if options.AsTarget {
		own := cmp.Or(target.SecurityContext, &corev1.SecurityContext{})
		shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
		security.RunAsUser = cmp.Or(own.RunAsUser, shared.RunAsUser)
		security.RunAsGroup = cmp.Or(own.RunAsGroup, shared.RunAsGroup)
		if security.RunAsUser == nil {
			return nil, fault.New(fault.Invalid,
				"container %s of pod %s has no runAsUser, so only its image knows its user", target.Name, pod.Name).
				WithHint("give the uid as a number")
		}
	}
	if security == (corev1.SecurityContext{}) {
		return nil, nil
	}
	return &security, nil
}

// rootImage matches the usual images for debugging, all of which run as root. Of any other only the node knows.
var rootImage = regexp.MustCompile(
	`^(docker\.io/)?((library/)?(busybox|alpine|debian|ubuntu)|nicolaka/netshoot)([:@]|$)`)

// settleUser deals with a container that must not run as root and would. The API accepts one, and the kubelet never
// starts it. It gets the uid of its target if that has one, and is otherwise refused.
func settleUser(
	ctx context.Context, pod *corev1.Pod, target corev1.Container, container *corev1.EphemeralContainer,
) error {
	own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	ofTarget := cmp.Or(target.SecurityContext, &corev1.SecurityContext{})
	mustNotBeRoot := *cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot, new(false))
	uid := cmp.Or(own.RunAsUser, shared.RunAsUser)
	isRootImage := rootImage.MatchString(container.Image)
	switch {
	case !mustNotBeRoot || uid != nil && *uid != 0:
		return nil
	case own.RunAsUser == nil && *cmp.Or(ofTarget.RunAsUser, new(int64(0))) != 0 &&
		(uid != nil || isRootImage || container.Image == target.Image):
		own.RunAsUser = ofTarget.RunAsUser
		container.SecurityContext = own
		return nil
	case uid != nil || isRootImage:
		return fault.New(fault.Failed, "the debug container would run as root, which runAsNonRoot forbids, and never start").
			WithHint("%s", userHint(ctx))
	}
	return nil
}

func userHint(ctx context.Context) string {
	return "give it a uid other than 0, as with " +
		caller.Words{Go: "DebugOptions.User", Script: "user=65534", CommandLine: "--user 65534"}.For(ctx)
}

// withSecurityHint adds the remedy to an error by which Pod Security admission, or the kubelet, has refused
// a debug container its rights.
func (r *runner) withSecurityHint(ctx context.Context, err error) error {
	if err == nil || fault.Is(err, fault.Exit) {
		return err
	}
	var hint string
	switch message := err.Error(); {
	case strings.Contains(message, "container has runAsNonRoot"):
		hint = userHint(ctx)
	case !strings.Contains(message, "violates PodSecurity"):
		return err
	case r.ownsPod() && !r.options.Copy:
		hint = "a pod that shares a node's namespaces needs a namespace whose Pod Security level is privileged"
	case strings.Contains(message, `PodSecurity "restricted`) && r.options.Profile != "restricted":
		hint = "the namespace takes only restricted containers: pass " + caller.Words{
			Go:     `the Profile "restricted" and a User`,
			Script: `profile="restricted", user=65534`, CommandLine: "--profile restricted --user 65534",
		}.For(ctx)
	case r.options.Profile == "general" || r.options.Profile == "netadmin" || r.options.Profile == "sysadmin":
		hint = "the namespace does not allow the profile " + r.options.Profile + ": leave it out"
	default:
		return err
	}
	return fault.Wrap(err, "%w", err).WithHint("%s", hint)
}
