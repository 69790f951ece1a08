//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	clientgo "k8s.io/client-go/tools/remotecommand"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestATerminalWhoseInputHasEndedStillGivesItsOutput(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	query := url.Values{"command": {"sh", "-c", "read -r word; sleep 0.3; echo got $word"}, "stdin": {"true"}, "stdout": {"true"}, "tty": {"true"}}
	u, err := url.Parse(fmt.Sprintf("%s/api/v1/namespaces/%s/pods/bb/exec?%s", c.Config.Host, c.Namespace, query.Encode()))
	testkit.Must(t, err)
	for _, constructor := range []string{"SPDY", "transports"} {
		executor, err := executorCall{constructor: constructor, config: c.Config, url: u}.construct(kstarsLibrary)
		testkit.Must(t, err)
		var screen strings.Builder
		err = executor.StreamWithContext(bounded.Context(t), clientgo.StreamOptions{Stdin: strings.NewReader("a\n"), Stdout: &screen, Tty: true})
		if err != nil || !strings.Contains(screen.String(), "got a") {
			t.Errorf("%s: got %v and %q", constructor, err, &screen)
		}
	}
}
