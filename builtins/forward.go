package builtins

import (
	"context"
	"net/netip"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podForward(call *runtime.Call) (starlark.Value, error) {
	var options core.ForwardOptions
	target, c, err := h.runningTarget(call, "port", (*wordArg)(&options.Port), "local_port", &options.LocalPort)
	if err != nil {
		return nil, err
	}
	// It stays open when the script drops it, as that may have kept only its URL.
	forward, err := keepOpen(c.timedCall, "a forward to "+target.Name, func(ctx context.Context) (*core.Forward, error) {
		return c.client.Forward(ctx, target, options)
	})
	if err != nil {
		return nil, err
	}
	address, err := netip.ParseAddrPort(forward.source.Addr().String())
	if err != nil {
		return nil, err
	}
	closer, err := runtime.Method(runtime.Builtin{
		Name: "close", Effect: runtime.Reads, UsesOnlyCore: true, Fn: forward.close,
	})
	return forwardValue(address, closer), err
}

func forwardValue(address netip.AddrPort, closer starlark.Value) starlark.Value {
	return &data.Record{TypeName: "forward", Fields: []data.Field{
		{Name: "port", Value: starlark.MakeInt(int(address.Port()))},
		{Name: "url", Value: starlark.String("http://" + address.String())},
		{Name: "close", Type: "function[None]", Value: closer, Quiet: true},
	}}
}
