package main

import (
	"testing"

	"github.com/kstar-run/kstar/internal/tools/reference"
)

func TestWhatStandsInForACommandOfKubectlsExists(t *testing.T) {
	t.Parallel()
	modules := documented()
	for name, instead := range kubectlCommands() {
		if isCommand(name) {
			t.Errorf("kstar has the command %s, which it says that it lacks", name)
		}
		if instead.function == "" {
			continue
		}
		if _, err := reference.Text(modules, instead.function); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
