package sim

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/kstar-run/kstar/internal/sim/standin"
)

// A spoolVisit is a connection to the spools of a container. It is their [standin.Container].
type spoolVisit struct {
	*execution
	request *standin.SpoolRequest
	timer   *time.Timer // of a cut
}

func (e *execution) serveSpool(request *standin.SpoolRequest, p Process) {
	v := &spoolVisit{execution: e, request: request}
	defer e.machine.AfterStop(e.cut)()
	e.spools.Serve(request, v, p.Stdin, p.Stdout)
	if v.timer != nil {
		v.timer.Stop()
	}
}

func (v *spoolVisit) Start(
	env []string, stdin io.Reader, stdout, stderr io.Writer, ended func(code int),
) (signal func(name string) bool) {
	var group atomic.Int64
	command := underWrapper(&v.request.Run, env, stdin)
	command.Stdout, command.Stderr, command.Started = stdout, stderr, func(id int) { group.Store(int64(id)) }
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	record := v.prepare(&command, v.request.Argv, false)
	v.cluster.spawn(func() {
		if code, err := record.run(v.machine, command); err == nil && !v.machine.Stopped() {
			ended(code)
		}
	})
	return func(name string) bool { return v.machine.Signal(int(group.Load()), name) }
}

func (v *spoolVisit) Attend(argv []string) (beforeCode func()) {
	v.timer = v.scheduleCut(argv)
	if v.timer == nil {
		return func() {}
	}
	return v.cut
}
