package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/sim/recording"
)

// simGroup is the API group of what a fixture tells the simulator itself.
const simGroup = "sim.kstar.run"

// addStandIn comes last, so that it may name any object of the fixture.
func (l *load) addStandIn(o object) error {
	if o.GroupVersionKind().Group != simGroup {
		return nil
	}
	add := map[string]func(object) error{
		"Program": l.addProgram, "Server": l.addServer, "Log": l.addLog, "Command": l.addCommand,
		"Recording": func(object) error { return nil },
	}[o.GetKind()]
	if o.GetAPIVersion() != recording.APIVersion || add == nil {
		return fmt.Errorf("this kstar knows no %s of %s, only Program, Server, Log, Recording and Command of %s",
			o.GetKind(), o.GetAPIVersion(), recording.APIVersion)
	}
	if err := add(o); err != nil {
		return fmt.Errorf("%s %q is invalid: %w", o.GetKind(), o.GetName(), err)
	}
	return nil
}

func (l *load) addProgram(o object) error {
	spec, err := specOf[struct {
		Script   string          `json:"script"`
		Stdout   string          `json:"stdout"`
		Stderr   string          `json:"stderr"`
		Duration metav1.Duration `json:"duration"`
		ExitCode int             `json:"exitCode"`
		Pod      string          `json:"pod"`
		Selector string          `json:"selector"`
	}](o)
	compiled, compileErr := compile(TestProgram{Program: Program{
		Name: o.GetName(), Script: spec.Script, Stdout: spec.Stdout, Stderr: spec.Stderr, Duration: spec.Duration.Duration,
		ExitCode: spec.ExitCode, Namespace: o.GetNamespace(), Pod: spec.Pod, Selector: spec.Selector,
	}})
	l.programs = append(l.programs, compiled)
	return cmp.Or(err, compileErr)
}

func (l *load) addServer(o object) error {
	spec, err := specOf[Server](o)
	spec.Namespace = o.GetNamespace()
	checked, checkErr := checkServer(spec)
	l.servers = append(l.servers, checked)
	return cmp.Or(err, checkErr)
}

func specOf[Spec any](o object) (Spec, error) {
	var manifest struct {
		metav1.PartialObjectMetadata `json:",inline"`
		Spec                         Spec `json:"spec"`
	}
	encoded, err := json.Marshal(o.Object)
	if err != nil {
		return manifest.Spec, err
	}
	unknown, err := kjson.UnmarshalStrict(encoded, &manifest)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: %s", mismatch.Field, describeDecodeError(err))
	}
	return manifest.Spec, cmp.Or(err, cmp.Or(unknown...))
}
