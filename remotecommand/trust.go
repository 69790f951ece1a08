package remotecommand

import "context"

// TrustStatus returns an executor that believes whoever writes a command's status, as verify=False does in a script.
// It sends the command as it is, and no other request. So it serves a container without sh behind a proxy that ends
// exec streams itself, but returns nil if that proxy calls a cut a success.
//
// A connection that ends before any status is still [ErrOutcomeUnknown], except on transports of the caller's own.
// The executor may be one that passes its context on to this package's, such as that of [NewFallbackExecutor].
func TrustStatus(executor Executor) Executor { return trusting{executor} }

type trusting struct{ executor Executor }

type trustKey struct{}

func trustsStatus(ctx context.Context) bool { return ctx.Value(trustKey{}) != nil }

func (t trusting) Stream(options StreamOptions) error {
	return t.StreamWithContext(context.Background(), options)
}

func (t trusting) StreamWithContext(ctx context.Context, options StreamOptions) error {
	return t.executor.StreamWithContext(context.WithValue(ctx, trustKey{}, true), options)
}
