package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAGapFailsTheCommandAndIsShownToAScript(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, err := connect(t, c, c.Config).WaitPod(bounded.Context(t), startTalker(t, c, "true"), core.Until[*core.Status]{State: "finished"})
	testkit.Must(t, err)
	run := func(args ...string) (string, int) {
		var rotated atomic.Bool
		config := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			switch {
			case !strings.HasSuffix(req.URL.Path, "/log"), req.URL.Query().Get("previous") == "true":
				return false
			case rotated.Load():
				io.WriteString(w, "2026-01-02T03:00:00Z last\n")
			default:
				rotated.Store(!req.URL.Query().Has("tailLines")) // that only asks where the log ends
				io.WriteString(w, "2026-01-02T01:00:00Z first\n")
			}
			return true
		})
		stdout, err := command(t, c, config, "kstar", args...).Output()
		return string(stdout), exitStatus(err)
	}
	stdout, status := run("logs", "-f", "talker")
	wantEqual(t, stdout, "first\nlast\n")
	wantEqual(t, status, 255)
	stdout, status = run("run", writeScript(t, "gaps.star", `
lines = pod.follow("talker")
print([(line.text, len(lines.gaps)) for line in lines][-1], [(g.pod, g.container, g.after.hour) for g in lines.gaps])
`))
	wantEqual(t, stdout, `("last", 1) [("talker", "main", 1)]`+"\n")
	wantEqual(t, status, 0)
}
