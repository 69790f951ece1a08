package builtins

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.forward.md
var forwardDoc string

func (h host) podForward() runtime.Builtin {
	return runtime.Builtin{
		Name: "forward", Effect: runtime.Changes, Returns: "forward",
		Params: "target: target, port: int | string, *, local_port=0, " + clusterParams,
		Doc:    forwardDoc, Fn: h.forward,
	}
}

func (h host) forward(call *runtime.Call) (starlark.Value, error) {
	var options core.ForwardOptions
	var port starlark.Value
	err := call.Unpack("port", &port, "local_port", &options.LocalPort)
	if err != nil {
		return nil, err
	}
	if options.Port, err = word(port); err != nil {
		return nil, fmt.Errorf("port: %w", err)
	}
	target, c, err := h.runningTarget(call)
	if err != nil {
		return nil, err
	}
	// It stays open when the script drops it, as that may have kept only its URL.
	forward, _, release, err := outliving(c, "a forward to "+target.Name,
		func(lifetime context.Context) (*core.Forward, error) {
			return c.client.Forward(lifetime, target, options)
		})
	if err != nil {
		return nil, err
	}
	address, err := netip.ParseAddrPort(forward.Addr().String())
	if err != nil {
		return nil, err
	}
	closer, err := runtime.Method(runtime.Builtin{
		Name: "close", Effect: runtime.Reads,
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			return nil, runtime.Block(call, "", func(context.Context) error { release(); return nil })
		},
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
