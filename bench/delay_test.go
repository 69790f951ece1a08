//go:build e2e

package bench

import (
	"cmp"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

const roundTrip = 30 * time.Millisecond

// delayed starts a TCP proxy that puts upstream a round trip away, and returns the way to it.
func delayed(t *testing.T, upstream *rest.Config) *rest.Config {
	target, err := url.Parse(upstream.Host)
	testkit.Must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				time.Sleep(roundTrip) // for TCP's own handshake
				if server, err := new(net.Dialer).DialContext(t.Context(), "tcp",
					net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))); err == nil {
					defer server.Close()
					var both sync.WaitGroup
					both.Go(func() { carryLate(server, client) })
					carryLate(client, server)
					both.Wait()
				}
			}()
		}
	}()
	config := rest.CopyConfig(upstream)
	config.Host, config.ServerName = "https://"+listener.Addr().String()+
		target.Path, cmp.Or(upstream.ServerName, target.Hostname())
	return config
}

func carryLate(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan packet, 1024)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if underWay <- (packet{append([]byte(nil), buffer[:n]...), time.Now().Add(roundTrip / 2)}); err != nil {
				return
			}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		to.Write(p.data)
	}
	to.(*net.TCPConn).CloseWrite()
}
