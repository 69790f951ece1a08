package builtins

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// An echoArg is True, False or "prefix".
type echoArg struct{ shown, prefixed bool }

func (e *echoArg) Unpack(v starlark.Value) error {
	shown, isBool := v.(starlark.Bool)
	e.prefixed = v == starlark.String("prefix")
	if !isBool && !e.prefixed {
		return fmt.Errorf(`got %s, want True, False or "prefix"`, v)
	}
	e.shown = bool(shown) || e.prefixed
	return nil
}

// around calls work. If the echo is prefixed, the writers that are set pass on only whole lines meanwhile, after name.
func (e echoArg) around(
	ctx context.Context, name string, writers []*io.Writer, work func(context.Context) error,
) (err error) {
	kind, _, hasKind := strings.Cut(name, "/")
	for _, w := range writers {
		if !e.prefixed || *w == nil {
			continue
		}
		lines := &capture.Prefixer{To: *w, Prefix: name + ": "}
		*w = lines
		defer func() { err = cmp.Or(err, lines.Flush()) }()
		if hasKind && !kinds.Nodes.IsSpelt(kind) {
			ctx = effect.WithObserver(ctx, prefixWithPod(lines))
		}
	}
	return work(ctx)
}

// prefixWithPod learns at the gate which pod stands for a workload.
func prefixWithPod(lines *capture.Prefixer) effect.Hook {
	return func(ctx context.Context, e *effect.Effect, do func(context.Context) error) error {
		if e.Target.Kind == kinds.Pods.Kind {
			lines.Prefix = cmp.Or(e.CopyOf, e.Target.Name) + ": "
		}
		return do(ctx)
	}
}
