package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/listen"
)

// A forwardCmd is the command "kstar port-forward".
type forwardCmd struct {
	addresses  []string
	ports      []*forwardedPort
	podTimeout durationValue
}

// A forwardedPort is one [LOCAL:]REMOTE.
type forwardedPort struct {
	local    int // zero for any that is free, or sameAsRemote
	remote   string
	listener *listen.Group
	inPod    int
}

// sameAsRemote is the local port for a name with nothing before it, until its number is known.
const sameAsRemote = -1

const forwardUsage = "" +
	`Forwards local ports to a pod, as kubectl port-forward does, and outlives cuts and rollouts. With a command, it runs
that once the ports listen, with the first of them in KSTAR_PORT, and exits with its code.

Usage:
  kstar port-forward [flags] POD|TYPE/NAME [LOCAL:]REMOTE ... [-- COMMAND [ARGUMENT ...]]

With :REMOTE, the local port is any that is free.
`

func defineForward(flags *pflag.FlagSet, _ *settings) command {
	c := &forwardCmd{}
	flags.StringSliceVar(&c.addresses, "address", []string{listen.Localhost}, "listen on these IP `addresses`")
	addPodTimeout(flags, &c.podTimeout)
	return command{
		usage: forwardUsage, likeKubectl: true, takesCommand: true, action: effect.Forward, stopsOn: stopSignals,
		accept: c.accept, run: c.run,
	}
}

func (c *forwardCmd) accept(line *commandLine) error {
	const form = "write: kstar port-forward POD [LOCAL:]REMOTE, and any command after --"
	if err := line.expect(2, len(line.arguments), form); err != nil {
		return err
	}
	for _, arg := range line.arguments[1:] {
		port, valid := parsePort(arg)
		if !valid {
			return usageError("%q is not [LOCAL:]REMOTE, with ports from 1 to 65535 or for REMOTE a name", arg).WithHint(form)
		}
		if port.local > 0 && slices.ContainsFunc(c.ports, func(p *forwardedPort) bool { return p.local == port.local }) {
			return usageError("the local port %d is given twice", port.local).WithHint("choose another for %s", port.remote)
		}
		c.ports = append(c.ports, port)
	}
	if line.afterDashes != nil {
		if len(line.afterDashes) == 0 || line.afterDashes[0] == "" {
			return usageError("no command is given after --").WithHint(form)
		}
		line.command.stopsOn = nil // signals are for the command
	}
	if err := listen.Check(c.addresses); err != nil {
		return fault.Wrap(err, "--address: %w", err)
	}
	return nil
}

func parsePort(text string) (_ *forwardedPort, valid bool) {
	local, remote, hasLocal := strings.Cut(text, ":")
	if !hasLocal {
		remote = local
	}
	remoteNumber, err := strconv.ParseUint(remote, 10, 16)
	isName := strings.Trim(remote, "0123456789") != "" && len(validation.IsDNS1123Label(remote)) == 0
	if isName && !hasLocal {
		return &forwardedPort{local: sameAsRemote, remote: remote}, true
	}
	valid = isName || err == nil && remoteNumber > 0
	localNumber, err := strconv.ParseUint(cmp.Or(local, "0"), 10, 16)
	return &forwardedPort{local: int(localNumber), remote: remote}, valid && err == nil
}

func (c *forwardCmd) run(ctx context.Context, in *invocation) error {
	program, err := findProgram(in.afterDashes)
	if err != nil {
		return err
	}
	for _, port := range c.ports {
		port.listener = listen.NewGroup()
		defer port.listener.Close()
		if port.local == sameAsRemote {
			continue
		}
		if err := port.listen(c.addresses, port.local); err != nil { // before the cluster is asked, which may take a while
			return err
		}
	}
	handled := make(chan int, 1024)
	for _, port := range c.ports {
		forward, err := c.open(ctx, in, port, handled)
		if err != nil {
			return err
		}
		defer forward.Close()
		var inTarget int
		inTarget, port.inPod = forward.Ports()
		if port.local != sameAsRemote {
			continue
		}
		if err := port.listen(c.addresses, inTarget); err != nil {
			return err
		}
	}
	if program != nil {
		_ = c.announce(in.stderr) // as stdout is the command's
		return runInForeground(program, "KSTAR_PORT="+strconv.Itoa(listen.PortOf(c.ports[0].listener.Addr())))
	}
	if err := c.announce(in.stdout); err != nil {
		return err
	}
	return c.serve(ctx, in, handled)
}

func (p *forwardedPort) listen(addresses []string, local int) error {
	if err := p.listener.Listen(addresses, local); err != nil {
		return fault.New(fault.Unavailable, "cannot use the local port %d: %w", local, err).
			WithHint("choose another, or write :%s for any that is free", p.remote)
	}
	return nil
}

// open starts the forward of one port. Each connection sends the local port to handled, if that has room.
func (c *forwardCmd) open(
	ctx context.Context, in *invocation, port *forwardedPort, handled chan<- int,
) (forward *core.Forward, err error) {
	options := core.ForwardOptions{Port: port.remote, Listener: reportingListener{Group: port.listener, handled: handled}}
	err = in.whenPodRuns(ctx, time.Duration(c.podTimeout), func() error {
		forward, err = in.client.Forward(ctx, core.Target{Name: in.arguments[0]}, options)
		return err
	})
	return forward, err
}

// announce prints kubectl's line for each address, from which scripts read the port.
func (c *forwardCmd) announce(w io.Writer) error {
	var lines strings.Builder
	for _, port := range c.ports {
		for _, address := range port.listener.Addrs() {
			fmt.Fprintf(&lines, "Forwarding from %s -> %d\n", address, port.inPod)
		}
	}
	_, err := io.WriteString(w, lines.String())
	return err
}

// listenerClosed is what handled gets when a port takes no more connections.
const listenerClosed = 0

// serve prints kubectl's line for each connection until a signal comes. The forward does not depend on that, as scripts
// read the first lines and then close the pipe, or let it fill up.
func (c *forwardCmd) serve(ctx context.Context, in *invocation, handled <-chan int) error {
	for {
		var port int
		select {
		case <-ctx.Done():
		case port = <-handled:
		}
		if stopped, ok := interruptionOf(ctx); ok {
			return exitStatus(stopped.status)
		} else if port == listenerClosed {
			return fault.New(fault.Failed, "a local port takes no more connections")
		}
		fmt.Fprintln(in.stdout, "Handling connection for", port)
	}
}

// A reportingListener tells of each connection that it accepts, and of its own failure.
type reportingListener struct {
	*listen.Group
	handled chan<- int
}

func (l reportingListener) Accept() (net.Conn, error) {
	conn, err := l.Group.Accept()
	port := listenerClosed
	if err == nil {
		port = listen.PortOf(conn.LocalAddr())
	}
	select {
	case l.handled <- port:
	default:
	}
	return conn, err
}
