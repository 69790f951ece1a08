package command

import (
	"context"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// A Carrier runs argv with client-go's executor, over a connection that kstar does not see.
// An error means that it has no exit code. Unless its request was upgraded, nothing has run.
type Carrier func(ctx context.Context, argv []string, streams wire.Streams) (exitCode int, upgraded bool, err error)

// exec has the results of [Client.exec].
func (carry Carrier) exec(
	ctx context.Context, argv []string, streams wire.Streams,
) (_ reportedStatus, mayHaveRun bool, _ error) {
	code, upgraded, err := carry(ctx, argv, streams)
	if err == nil {
		return reportedStatus{code: code, relayed: true, mayBeNone: true}, true, nil
	}
	// client-go returns the message of a status that has no code as an error.
	reported := reportedStatus{code: status.UnknownCode, message: err.Error(), relayed: true}
	if upgraded && reported.notExecutable(argv[0], "") != 0 {
		return reported, true, nil
	}
	return reportedStatus{}, upgraded, err
}
