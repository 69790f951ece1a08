package core

import (
	"context"
	"reflect"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

// Each method is called with a context that has ended, and with zero values for the rest.
func TestEveryMethodFailsWithAnErrorThatCallersCanName(t *testing.T) {
	client, err := New(&rest.Config{Host: "https://cluster.invalid"}, Options{})
	testkit.Must(t, err)
	defer client.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	manifests := reflect.ValueOf([][]byte{[]byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}`)})
	called := 0
	for method, call := range reflect.ValueOf(client).Methods() {
		var args []reflect.Value
		for parameter := range call.Type().Ins() {
			args = append(args, reflect.Zero(parameter))
			if parameter == manifests.Type() { // without any there is nothing to do, and so no error
				args[len(args)-1] = manifests
			}
		}
		if len(args) == 0 {
			continue
		}
		args[0] = reflect.ValueOf(ended)
		results := call.Call(args)
		called++
		if failure, ok := reflect.TypeAssert[*Error](results[len(results)-1]); !ok || failure.Kind() == "" {
			t.Errorf("%s returned %#v", method.Name, results[len(results)-1].Interface())
		}
	}
	if called < 25 {
		t.Errorf("only %d methods were called", called)
	}
}
