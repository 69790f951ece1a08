//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// The runtime stores these lines, and the kubelet serves them. Every third answer is cut.
func TestRandomLinesComeBackFromARealNode(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	var script, written strings.Builder
	for line := range 25 {
		for range 1 + random.IntN(3) {
			switch size := 1 + random.IntN(40000); random.IntN(10) {
			case 0:
				script.WriteString("sleep 3;")
			case 1, 2, 3, 4:
				fmt.Fprintf(&script, `head -c %d /dev/zero | tr '\0' x;`, size)
				written.WriteString(strings.Repeat("x", size))
			default:
				script.WriteString(`printf '50%%\r.';`)
				written.WriteString("50%\r.")
			}
		}
		if line < 24 {
			script.WriteString("echo;")
			written.WriteString("\n")
		}
	}
	script.WriteString("printf end")
	written.WriteString("end")

	c := newCluster(t)
	client, log := withLogs(t, c, func(number int, _ *http.Request, body io.Reader) io.Reader {
		if number%3 == 1 {
			return io.LimitReader(body, 1+rand.New(rand.NewPCG(uint64(number), 0)).Int64N(100000))
		}
		return body
	})
	target := startTalker(t, c, script.String())
	wantEqual(t, followAll(t, client, target), written.String()+"\n")
	lines := strings.SplitAfter(written.String(), "\n")
	for _, tail := range []int{0, 1, 2, 7, 24, 100} {
		text, err := client.Logs(bounded.Context(t), target, core.LogOptions{LogRange: core.LogRange{Tail: &tail}})
		testkit.Must(t, err)
		wantEqual(t, text, strings.Join(lines[max(len(lines)-tail, 0):], ""))
	}
	wantEqual(t, strings.Contains(log.String(), "may be missing"), false)
}
