package main

import (
	"io"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

func TestTheOperatorsScripts(t *testing.T) {
	kstartest.RunTests(t, "../../testdata/embed", kstartest.TestOptions{
		Faults: true,
		Modules: func(*core.Client) []runtime.Module {
			return []runtime.Module{ticketModule(&tracker{to: io.Discard})}
		},
	})
}
