package command

import (
	"context"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
)

// A backgroundExec is the exec of a script that answers requests, such as a session's shell.
type backgroundExec struct {
	stop context.CancelFunc

	ended     chan struct{} // closed when the rest is set, to the results of [Client.exec]
	reported  reportedStatus
	connected bool
	err       error
}

// execInBackground starts an exec that outlasts ctx, and calls atEnd when that has ended.
func (c *Client) execInBackground(
	ctx context.Context, in lookup.ContainerInstance, argv []string, streams wire.Streams, atEnd func(),
) *backgroundExec {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &backgroundExec{stop: stop, ended: make(chan struct{})}
	go func() {
		defer stop()
		defer close(b.ended)
		defer atEnd()
		b.reported, b.connected, b.err = c.exec(ctx, in, argv, streams, nil)
	}()
	return b
}

// close hangs up, and waits for the end of the connection. A shell ends once its command has.
func (b *backgroundExec) close() {
	b.stop()
	<-b.ended
}
