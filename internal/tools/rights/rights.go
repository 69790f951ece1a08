// Package rights works out the RBAC roles that a runbook needs, from the requests that it has made.
package rights

import (
	"context"
	"net/http"
	"path"
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
)

// A scope is where a right holds.
type scope struct {
	isCluster bool
	namespace string // empty for the cluster, and for whichever namespace the runbook is run in
}

// A right is one verb on one resource, or with no resource on a path.
type right struct {
	scope
	group, resource string
	name            string // empty for any
	path            string
	verb            string
}

// Needs are the rights that some runs have used. The zero value is empty. It is safe for concurrent use.
type Needs struct {
	mu     sync.Mutex
	rights map[right]bool
	runs   int
}

// A Run adds the requests of one process to the Needs.
type Run struct {
	needs *Needs
	home  string

	// What has been listed in all namespaces, and by which lines. The mutex of needs guards them.
	listedEverywhere  map[string]bool
	listingEverywhere map[run.CallSite]bool
	hasListedSecrets  bool // and so may ask for any of them
}

// NewRun begins a process. home, unless it is empty, is a namespace that stands for any in which the runbook may be
// run. For nil Needs it returns nil, which notes nothing.
func (n *Needs) NewRun(home string) *Run {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.runs++
	if n.rights == nil {
		n.rights = map[right]bool{}
	}
	return &Run{needs: n, home: home, listedEverywhere: map[string]bool{}, listingEverywhere: map[run.CallSite]bool{}}
}

// Runs returns how many have begun.
func (n *Needs) Runs() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.runs
}

// openPaths are those that Kubernetes' own roles let every user read.
var openPaths = regexp.MustCompile(`^/(version/?|healthz|livez|readyz|(api|apis|openapi)(/.*)?)$`)

// Note adds the rights for a request that is about to be sent.
func (r *Run) Note(ctx context.Context, request api.Request) {
	switch {
	case r == nil, request.Resource.Is(kinds.AccessReviews):
	case request.Resource.Version == "":
		r.addPath(request.Path)
	case request.BeginsWatch: // the watch itself is not sent if its list has ended the wait
		r.add(ctx, request, "list", "watch")
	default:
		r.add(ctx, request, request.Verb())
	}
}

// NoteAnswer adds what only the answer shows: an apply that makes its object needs the right to create it too.
func (r *Run) NoteAnswer(ctx context.Context, request api.Request, code int) {
	if r != nil && request.PatchType == types.ApplyPatchType && code == http.StatusCreated {
		r.add(ctx, request, "create")
	}
}

func (r *Run) addPath(path string) {
	r.needs.mu.Lock()
	defer r.needs.mu.Unlock()
	if !openPaths.MatchString(path) {
		r.needs.rights[right{scope: scope{isCluster: true}, path: path, verb: "get"}] = true
	}
}

func (r *Run) add(ctx context.Context, request api.Request, verbs ...string) {
	r.needs.mu.Lock()
	defer r.needs.mu.Unlock()
	needed := right{
		scope: r.scopeOf(request, run.From(ctx).Site), group: request.Resource.Group,
		resource: path.Join(request.Resource.Resource, request.Subresource),
	}
	// The names of other objects, such as pods, are rarely those of a test.
	if request.Resource.Is(kinds.Secrets) {
		r.hasListedSecrets = r.hasListedSecrets || request.Verb() == "list" && request.NameForRBAC() == ""
		if !r.hasListedSecrets {
			needed.name = request.NameForRBAC()
		}
	}
	for _, needed.verb = range verbs {
		r.needs.rights[needed] = true
	}
}

// scopeOf knows that what a list of all namespaces has found may be in any of them. So a later request for that
// resource needs a right in the whole cluster, and so does one of the same line, which has called a library's function.
func (r *Run) scopeOf(request api.Request, site run.CallSite) scope {
	resource := request.Resource.GroupResource().String()
	switch {
	case request.Namespace == "" && request.Resource.Namespaced:
		r.listedEverywhere[resource], r.listingEverywhere[site] = true, true
		return scope{isCluster: true}
	case request.Namespace == "", r.listedEverywhere[resource],
		r.listingEverywhere[site] && !request.Resource.Is(kinds.Leases): // a lock is written by whichever line is running
		return scope{isCluster: true}
	case request.Namespace == r.home:
		return scope{}
	}
	return scope{namespace: request.Namespace}
}
