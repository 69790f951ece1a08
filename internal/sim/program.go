package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// A Program stands in for one that real images have. Of two for the same pod, the later counts.
type Program struct {
	// Name is a word or a path. A word also serves every path that ends in it.
	Name string
	// Script is a shell script, which gets the arguments.
	Script string
	// Without a Script it writes Stdout and Stderr, takes Duration, and exits with ExitCode.
	Stdout, Stderr string
	Duration       time.Duration
	ExitCode       int
	// Namespace, Pod and the label Selector say where it is. Empty means anywhere.
	Namespace, Pod, Selector string
	// Func takes the place of a Script.
	Func func(ctx context.Context, where Command, in shell.Invocation) (exitCode int)
}

// A program has been checked, and has a script.
type program struct {
	Program
	whereabouts
}

// whereabouts are the pods in which something has been defined.
type whereabouts struct {
	namespace, pod string
	selector       labels.Selector
}

func newWhereabouts(namespace, pod, selector string) (whereabouts, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		err = fmt.Errorf("selector: %w", err)
	}
	return whereabouts{namespace, pod, parsed}, err
}

func (w whereabouts) includes(pod object) bool {
	return pod != nil && anyOr(w.namespace, pod.GetNamespace()) && anyOr(w.pod, pod.GetName()) &&
		w.selector.Matches(labels.Set(pod.GetLabels()))
}

func compile(p Program) (program, error) {
	where, err := newWhereabouts(p.Namespace, p.Pod, p.Selector)
	switch canned := p.Stdout != "" || p.Stderr != "" || p.Duration != 0 || p.ExitCode != 0; {
	case err != nil:
		return program{}, err
	case p.Name == "" || strings.ContainsAny(p.Name, " \t\n"):
		return program{}, fmt.Errorf("%q is not a program's name: that is one word, and a script can look at "+
			"the arguments", p.Name)
	case p.Name == "sh":
		return program{}, errors.New("sh cannot be defined: define the programs that its scripts call")
	case canned && (p.Script != "" || p.Func != nil):
		return program{}, errors.New("a program has a script or a fixed answer, not both")
	case p.ExitCode < 0 || p.ExitCode > 255:
		return program{}, fmt.Errorf("the exit code %d is not from 0 to 255", p.ExitCode)
	case canned:
		p.Script = fmt.Sprintf("printf -- '%s'; printf -- '%s' >&2; sleep %f; exit %d",
			asFormat(p.Stdout), asFormat(p.Stderr), max(p.Duration.Seconds(), 0), p.ExitCode)
	}
	return program{p, where}, shell.Check(p.Script)
}

// asFormat returns what makes printf write text, for use between single quotes.
func asFormat(text string) string {
	var format strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`'\%`, b) >= 0 {
			fmt.Fprintf(&format, `\%03o`, b)
		} else {
			format.WriteByte(b)
		}
	}
	return format.String()
}

// Define adds a program, for the commands and containers that start from now on.
func (c *Cluster) Define(p Program) error {
	compiled, err := compile(p)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.programs = append(c.programs, compiled)
	}
	return err
}

// definitionOf returns the program that has been defined for a pod under a name, or nil. The caller holds the lock.
func (c *Cluster) definitionOf(pod key, name string) *program {
	for i, p := range slices.Backward(c.programs) {
		if p.Name == name && p.includes(c.objects[pod]) {
			return &c.programs[i]
		}
	}
	return nil
}

// definitionFor returns the program as it runs in a container. It is nil if p is.
func (p *program) definitionFor(pod key, container string) *shell.Definition {
	switch {
	case p == nil:
		return nil
	case p.Func == nil:
		return &shell.Definition{Script: p.Script}
	}
	return &shell.Definition{Func: func(ctx context.Context, in shell.Invocation) int {
		return p.Func(ctx, Command{Namespace: pod.namespace, Pod: pod.name, Container: container}, in)
	}}
}
