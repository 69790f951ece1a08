package builtins

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// An echoArg is True, False or "prefix".
type echoArg struct{ shown, prefixed bool }

func (e *echoArg) Unpack(v starlark.Value) error {
	shown, isBool := v.(starlark.Bool)
	if e.prefixed = v == starlark.String("prefix"); !isBool && !e.prefixed {
		return fmt.Errorf(`got %s, want True, False or "prefix"`, v)
	}
	e.shown = bool(shown) || e.prefixed
	return nil
}

// around calls run. If the echo is prefixed, the writers that are set pass on only whole lines meanwhile, after name.
func (e echoArg) around(name string, writers []*io.Writer, run func() error) (err error) {
	for _, w := range writers {
		if e.prefixed && *w != nil {
			lines := &capture.Prefixer{To: *w, Prefix: name + ": "}
			*w = lines
			defer func() { err = cmp.Or(err, lines.Flush()) }()
		}
	}
	return run()
}

// pin returns the target as one pod, if the echo needs its name.
func (e echoArg) pin(ctx context.Context, client *core.Client, target core.Target) (core.Target, error) {
	kind, _, hasKind := strings.Cut(target.Name, "/")
	if !e.prefixed || !hasKind || slices.Contains([]string{"no", "node", "nodes"}, kind) {
		return target, nil
	}
	status, err := client.Status(ctx, target)
	if err == nil {
		target.Name = status.Object.Name
	}
	return target, err
}
