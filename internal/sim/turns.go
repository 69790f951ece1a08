package sim

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/sim/standin"
)

const (
	// latency is how long a request takes.
	latency = time.Millisecond
	// spacing keeps two requests further apart than the runtime keeps a script's threads.
	spacing = 10 * time.Microsecond
)

// turns makes the order of requests independent of the order in which goroutines happen to run.
//
// A test's clock moves only when everything waits. So by the end of a round all the requests that
// were made together have arrived, and each then gets an instant of its own, in the order of what
// it asks for, at which all that came before has had its full effect.
type turns struct {
	mu    sync.Mutex
	round *round
}

type round struct {
	end      time.Time
	requests []string
}

// randomName matches a UID, or the name of a debug container.
var randomName = regexp.MustCompile(`\w{8}(-\w{4}){3}-\w{12}|kstar-debug-\w+`)

func (t *turns) await(req *http.Request, pause func(time.Duration) bool) {
	query := req.URL.Query()
	if wrapped := standin.ParseRun(query["command"]); wrapped != nil {
		query["command"] = wrapped.Argv // the wrapper's token is random
	} else if spool := standin.ParseSpool(query["command"]); spool != nil {
		query["command"] = spool.Argv
	}
	request := strings.Join([]string{req.URL.Path, req.Method, randomName.ReplaceAllString(query.Encode(), "")}, " ")

	t.mu.Lock()
	if now := time.Now(); t.round == nil || !now.Before(t.round.end) {
		t.round = &round{end: now.Add(latency)}
	}
	r, arrival := t.round, len(t.round.requests)
	r.requests = append(r.requests, request)
	t.mu.Unlock()
	pause(time.Until(r.end))

	t.mu.Lock()
	place := spacing
	for i, other := range r.requests {
		if other < request || other == request && i < arrival {
			place += spacing
		}
	}
	t.mu.Unlock()
	pause(place)
}
