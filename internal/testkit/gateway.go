package testkit

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/httpstream/spdy" //nolint:staticcheck // the one whose upgrader client-go takes
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/kstar-run/kstar/internal/sim"
)

// A Filter sees a request before a gateway passes it on, and reports whether it has answered it.
type Filter func(http.ResponseWriter, *http.Request) (answered bool)

// Gateway starts a reverse proxy that holds the credentials for upstream, and returns the way to it.
func Gateway(t testing.TB, upstream *rest.Config, filters ...Filter) *rest.Config {
	t.Helper()
	target, err := url.Parse(upstream.Host)
	Must(t, err)
	upstream = rest.CopyConfig(upstream)
	upstream.NextProtos, upstream.Dial = []string{"http/1.1"}, endingWritesWith(t, dialerOf(upstream))
	transport, err := rest.TransportFor(upstream)
	Must(t, err)
	t.Cleanup(func() { utilnet.CloseIdleConnectionsFor(transport) })
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: withoutHalfClose,
		Transport:      transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	return Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		for _, filter := range filters {
			if filter(w, req) {
				return
			}
		}
		proxy.ServeHTTP(w, req)
	}))
}

// withoutHalfClose hides the CloseWrite of an upgraded connection, so that the proxy closes it once the client has
// gone. Otherwise the proxy would wait for the server to close its half, which a real one does not always do.
func withoutHalfClose(response *http.Response) error {
	if upgraded, ok := response.Body.(io.ReadWriteCloser); ok {
		response.Body = struct{ io.ReadWriteCloser }{upgraded}
	}
	return nil
}

// endingWritesWith returns a dialler whose connections close if they are being written to once the test is over.
// A proxy that is held up by a server that reads nothing, as for a command that leaves its stdin unread, cannot see
// that its client has gone. Idle connections stay, so that the check for leaks finds one that a client has left open.
func endingWritesWith(t testing.TB, dial utilnet.DialFunc) utilnet.DialFunc {
	over := untilCleanup(t)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return connWithWrite{conn, func(p []byte) (int, error) {
			stop := context.AfterFunc(over, func() { conn.Close() })
			defer stop()
			return conn.Write(p)
		}}, nil
	}
}

// untilCleanup returns a context that, unlike the test's own, lasts through the cleanups that are added after it.
func untilCleanup(t testing.TB) context.Context {
	ctx, end := context.WithCancel(context.Background())
	t.Cleanup(end)
	return ctx
}

type connWithWrite struct {
	net.Conn
	write writerFunc
}

func (c connWithWrite) Write(p []byte) (int, error) { return c.write(p) }

// IsExec reports whether req is for the exec API.
func IsExec(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/exec") }

// RefuseSPDY is a filter that lets only WebSocket upgrades through.
func RefuseSPDY(w http.ResponseWriter, req *http.Request) bool {
	if !strings.HasPrefix(req.Header.Get("Upgrade"), "SPDY") {
		return false
	}
	http.Error(w, "unsupported upgrade", http.StatusForbidden)
	return true
}

// CapURLs is a filter that refuses a URL of more than 8 KiB.
func CapURLs(w http.ResponseWriter, req *http.Request) bool {
	if len(req.RequestURI) <= 8<<10 {
		return false
	}
	http.Error(w, "<html>414 Request-URI Too Large</html>", http.StatusRequestURITooLong)
	return true
}

// Relay returns a filter that ends exec streams itself, as some access proxies do. It upgrades
// before it looks for the pod, and always says Success. It holds stdout back until the command has
// ended, and then leaves out the last dropped bytes, unless dropped is 0. Its own stream outlasts
// its client's, until the test is over.
func Relay(t testing.TB, upstream *rest.Config, dropped int) Filter {
	const pingPeriod = 5 * time.Second // client-go's
	return PingingRelay(t, upstream, dropped, pingPeriod)
}

// PingingRelay is a [Relay] that pings its server at a period of the caller's choice.
func PingingRelay(t testing.TB, upstream *rest.Config, dropped int, period time.Duration) Filter {
	over := untilCleanup(t)
	return func(w http.ResponseWriter, req *http.Request) bool {
		return IsExec(req) && nil == sim.ServeExec(w, req, func(_ context.Context, process sim.Process) (int, error) {
			target, err := url.Parse(upstream.Host + req.RequestURI)
			if err != nil {
				return 0, err
			}
			executor, err := pingingExecutor(upstream, target, period)
			if err != nil {
				return 0, err
			}
			var held bytes.Buffer
			streams := remotecommand.StreamOptions{Stdin: process.Stdin, Stdout: process.Stdout, Stderr: process.Stderr}
			if process.Sizes != nil {
				streams.Tty, streams.Stderr, streams.TerminalSizeQueue = true, nil, sizeQueue{process}
			}
			if dropped > 0 {
				streams.Stdout = &held
			}
			_ = executor.StreamWithContext(over, streams) // the lie
			if over.Err() == nil {
				_, _ = process.Stdout.Write(held.Bytes()[:max(0, held.Len()-dropped)])
			}
			return 0, nil
		})
	}
}

func pingingExecutor(config *rest.Config, target *url.URL, period time.Duration) (remotecommand.Executor, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	upgrader, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{
		UpgradeTransport: &http.Transport{TLSClientConfig: tlsConfig, DialContext: dialerOf(config)}, PingPeriod: period,
	})
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(config, upgrader)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewSPDYExecutorForTransports(transport, upgrader, http.MethodPost, target)
}

type sizeQueue struct{ sim.Process }

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	size, open := <-q.Sizes
	if !open {
		return nil
	}
	return &remotecommand.TerminalSize{Width: size.Width, Height: size.Height}
}
