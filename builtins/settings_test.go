package builtins_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

func TestTheParametersOfMainMeanWhatTheyDoOnTheCommandLine(t *testing.T) {
	c := testkit.Simulated(t)
	c.Create("{apiVersion: v1, kind: Namespace, metadata: {name: other}}")
	newClient := func(options core.Options) *core.Client {
		client, err := core.New(c.Config, options)
		testkit.Must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	open := builtins.Options{Client: newClient(core.Options{}), LocalCommands: true}
	const write = `print(k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a"}}).metadata.namespace, k8s.current().namespace)`
	for _, test := range []struct {
		grants builtins.Options
		script string
		args   map[string]any
		want   string // what it prints, or the kind of its error
	}{
		{open, `def main(read_only = True): ` + write, nil, core.KindDenied},
		{open, `def main(read_only = True): local.exec(["true"])`, nil, core.KindDenied},
		{open, write + "\ndef main(read_only = True): pass", nil, core.KindDenied},
		{open, "SAFE = True\ndef main(read_only = SAFE): " + write, nil, core.KindDenied},
		{open, `def main(read_only = False): ` + write, map[string]any{"read_only": true}, core.KindDenied},
		{open, `def main(read_only = True): ` + write, map[string]any{"read_only": false}, "default default"},
		{open, `def main(namespace = "other"): ` + write, nil, "other other"},
		{open, `def main(namespace = "other"): ` + write, map[string]any{"namespace": "default"}, "default default"},
		{open, `def main(context = "prod"): ` + write, nil, core.KindDenied},
		{builtins.Options{Client: newClient(core.Options{ReadOnly: true})}, `def main(read_only = False): ` +
			write, nil, core.KindDenied},
		{
			builtins.Options{Client: newClient(core.Options{AllowedNamespaces: []string{"default"}})},
			`def main(namespace = "other"): ` + write, nil, core.KindDenied,
		},
		{
			builtins.Options{Client: open.Client, ClientFor: func(string) (*core.Client, error) {
				return newClient(core.Options{Namespace: "other"}), nil
			}},
			`def main(context = "prod"): ` + write, nil, "other other",
		},
		{open, `def main(n = 1, x = 0.5, ports = [80]): print(n * 2, x, ports)`, map[string]any{
			"n": json.Number("3"), "x": 2.0, "ports": []any{443.0},
		}, "6 2.0 [443]"},
		{open, `def main(n = 1, wait = 30): print(n, wait)`, map[string]any{"n": 3.0, "wait": 0.5}, "3 0.5"},
	} {
		var out strings.Builder
		err := run(bounded.Context(t), test.grants, test.script, runtime.RunOptions{Args: test.args, Stdout: &out})
		if got := strings.TrimSpace(out.String()) + fault.KindOf(err); got != test.want {
			t.Errorf("%s with %v: got %q (%v), want %q", test.script, test.args, got, err, test.want)
		}
	}
}
