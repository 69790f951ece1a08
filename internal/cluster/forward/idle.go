package forward

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/wire"
)

const (
	// maxIdle is as many connections as a browser makes to one host.
	maxIdle = 6
	// idleLife is less than the minute after which common load balancers drop an idle connection.
	idleLife = 45 * time.Second
)

// A podConn is an upgraded connection to the port of one pod.
type podConn struct {
	*wire.Conn
	to destination
}

// leadsTo reports whether it is a connection to that port of that pod, and the pod runs.
func (c podConn) leadsTo(d destination) bool {
	return c.to.pod.UID == d.pod.UID && c.to.port == d.port && d.pod.Status.Phase == corev1.PodRunning
}

// idleConns are ready for the next clients, which saves each the round trips of TCP, TLS and the upgrade. None carries
// two clients at once, so a client that stops reading holds up no other.
type idleConns struct {
	mu    sync.Mutex
	conns []idleConn // the newest last
}

type idleConn struct {
	podConn
	expiry *time.Timer
}

// put keeps a connection, or else closes it.
func (i *idleConns) put(conn podConn) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !conn.IsReusable() || len(i.conns) >= maxIdle {
		conn.Close()
		return
	}
	i.conns = append(i.conns, idleConn{podConn: conn, expiry: time.AfterFunc(idleLife, func() {
		i.closeIf(func(idle idleConn) bool { return idle.podConn == conn })
	})})
}

func (i *idleConns) take() (_ podConn, found bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.conns) == 0 {
		return podConn{}, false
	}
	newest := i.conns[len(i.conns)-1]
	i.conns = i.conns[:len(i.conns)-1]
	newest.expiry.Stop()
	return newest.podConn, true
}

func (i *idleConns) clear() { i.closeIf(func(idleConn) bool { return true }) }

func (i *idleConns) closeIf(unwanted func(idleConn) bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.conns = slices.DeleteFunc(i.conns, func(idle idleConn) bool {
		if !unwanted(idle) {
			return false
		}
		idle.expiry.Stop()
		idle.Close()
		return true
	})
}
