package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/streaming/pkg/httpstream/wsstream"
)

// A Refusal is a fault: the API server turns the requests that match it down.
type Refusal struct {
	// Resource is a kind as kubectl spells it, perhaps with a subresource: "cm", "pods/exec".
	// Empty means all.
	Resource string
	// Verb is as in RBAC, and Name an object's. Empty means any.
	Verb, Name string
	// Kind is that of the error that kstar makes of it. Empty means "forbidden".
	Kind string
	// Times is how many requests are refused, and Duration for how long. Zero means no end.
	Times    int
	Duration time.Duration
	// User is whom a client impersonates. Empty means anyone, also a client that impersonates nobody.
	User string
}

type refusal struct {
	Refusal
	code   int32
	since  time.Time
	struck bool
}

func (f *refusal) matches(user, resource, verb, name string) bool {
	return anyOr(f.User, user) && anyOr(f.Resource, resource) && anyOr(f.Verb, verb) && anyOr(f.Name, name) &&
		(f.Duration == 0 || time.Since(f.since) < f.Duration)
}

// user returns whom a request impersonates, or "".
func (r call) user() string { return r.Header.Get(authenticationv1.ImpersonateUserHeader) }

// review says that all is allowed which no fault forbids the user. The caller holds the lock.
func (c *Cluster) review(user string, body []byte) (*authorizationv1.SelfSubjectAccessReview, error) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	if err := json.Unmarshal(body, review); err != nil || review.Spec.ResourceAttributes == nil {
		return nil, notImitated("a review of anything but a resource")
	}
	asked := review.Spec.ResourceAttributes
	review.Status.Allowed = true
	resource := path.Join(asked.Resource, asked.Subresource)
	for _, f := range c.refusals {
		if f.code == http.StatusForbidden && f.matches(user, resource, asked.Verb, asked.Name) {
			review.Status.Allowed, f.struck = false, true
		}
	}
	return review, nil
}

// Refuse adds a refusal.
func (c *Cluster) Refuse(r Refusal) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	codes := map[string]int32{
		"forbidden": http.StatusForbidden, "unavailable": http.StatusServiceUnavailable, "not_found": http.StatusNotFound,
		"conflict": http.StatusConflict, "invalid": http.StatusUnprocessableEntity,
	}
	r.Kind = cmp.Or(r.Kind, "forbidden")
	name, subresource, _ := strings.Cut(r.Resource, "/")
	if err := errors.Join(
		oneOf("kind", r.Kind, slices.Sorted(maps.Keys(codes))...),
		oneOf("verb", r.Verb, "create", "delete", "get", "list", "patch", "update", "watch"),
		oneOf("subresource", subresource, "ephemeralcontainers", "eviction", "exec", "log", "portforward", "scale", "status"),
	); err != nil {
		return err
	}
	if r.Resource != "" {
		k, err := c.kinds.named(name)
		if err != nil {
			return err
		}
		r.Resource = path.Join(k.Resource, subresource)
	}
	c.refusals = append(c.refusals, &refusal{Refusal: r, code: codes[r.Kind], since: time.Now()})
	return nil
}

func oneOf(what, given string, choices ...string) error {
	if given == "" || slices.Contains(choices, given) {
		return nil
	}
	return fmt.Errorf("%s: got %q, want one of %s", what, given, strings.Join(choices, ", "))
}

// refuse returns the error with which a fault answers a request, if one does.
func (c *Cluster) refuse(r call) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := path.Join(r.kind.Resource, r.subresource)
	name := r.name
	if selector, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector")); err == nil && name == "" {
		// As in RBAC, a field selector can name the object.
		name, _ = selector.RequiresExactMatch("metadata.name")
	}
	i := slices.IndexFunc(c.refusals, func(f *refusal) bool {
		return f.matches(r.user(), resource, r.verb(), name)
	})
	if i < 0 || r.kind.GroupResource() == reviewResource && c.refusals[i].code == http.StatusForbidden {
		// Anyone may ask what they are allowed to do.
		return nil
	}
	fault := c.refusals[i]
	fault.struck = true
	// A client that is forbidden SPDY asks again over WebSocket, and the two are one exec.
	if fault.code != http.StatusForbidden || !r.isStream() || wsstream.IsWebSocketRequest(r.Request) {
		fault.Times--
		if fault.Times == 0 {
			c.refusals = slices.Delete(c.refusals, i, i+1)
		}
	}
	if fault.code != http.StatusForbidden {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Code: fault.code, Message: fmt.Sprintf("the simulator was told to refuse to %s %s", r.verb(), resource),
		}}
	}
	scope := "at the cluster scope"
	if r.namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", r.namespace)
	}
	return apierrors.NewForbidden(r.kind.GroupResource(), name,
		//nolint:staticcheck // RBAC's words
		fmt.Errorf("User %q cannot %s resource %q in API group %q %s",
			cmp.Or(r.user(), "simulated"), r.verb(), resource, r.kind.Group, scope))
}

func anyOr(wanted, actual string) bool { return wanted == "" || wanted == actual }

// A Cut is a fault: the connection of an exec is closed before its exit code. The command goes on.
type Cut struct {
	// Pod is a pod's name, and Command a part of [Command.Text]. Empty means any.
	Pod, Command string
	// After is how long after the command's start it strikes, unless the command ends sooner.
	After time.Duration
	// Times is how many commands it strikes. Zero means one.
	Times int
}

type pendingCut struct {
	Cut
	onStrike func() // may be nil
	struck   bool
}

// CutExec adds a cut, for commands that start from now on.
// withdraw takes away what is left of it.
func (c *Cluster) CutExec(cut Cut) (withdraw func()) { return c.CutExecAndCall(cut, nil) }

// CutExecAndCall is CutExec, but calls onStrike just before it closes the connection. That must not call the cluster.
func (c *Cluster) CutExecAndCall(cut Cut, onStrike func()) (withdraw func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	added := &pendingCut{Cut: cut, onStrike: onStrike}
	c.cuts = append(c.cuts, added)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cuts = slices.DeleteFunc(c.cuts, func(other *pendingCut) bool { return other == added })
	}
}

// takeCut returns the cut that strikes a command, or nil.
func (c *Cluster) takeCut(pod key, argv []string) *pendingCut {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, cut := range c.cuts {
		if anyOr(cut.Pod, pod.name) && strings.Contains(Command{Argv: argv}.Text(), cut.Command) {
			cut.Times--
			if cut.Times <= 0 {
				c.cuts = slices.Delete(c.cuts, i, i+1)
			}
			cut.struck = true
			return cut
		}
	}
	return nil
}

// ExpireWatches drops the history, and ends every open watch with 410 Gone.
func (c *Cluster) ExpireWatches() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compacted, c.history = c.version(), nil
	c.expiries++
	c.notify()
}
