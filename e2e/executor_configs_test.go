package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/kstar-run/kstar/internal/testkit"
)

const userWithNoRights = "nobody"

// A recordingFront stands before a cluster, makes random configs that lead to it, and notes what arrives through them.
type recordingFront struct {
	config                             *rest.Config
	proxy                              *url.URL
	certificate                        []byte // with its key
	certificateFile, caFile, tokenFile string

	mu      sync.Mutex
	seen    []arrival
	dialled map[string]bool // the local addresses of the connections that a config's Dial has made
	tunnels map[string]bool // for those that the proxy has made, whether its client's was one of those
}

type arrival struct {
	path   string
	query  url.Values
	sender http.Header // its headers but those of its protocol, and how it has come
}

var protocolHeader = regexp.MustCompile(`^(Connection|Upgrade|Sec-Websocket-.*|X-Stream-Protocol-Version|Accept|Content-Length)$`)

func newRecordingFront(t *testing.T, c *testkit.Cluster) *recordingFront {
	f := &recordingFront{dialled: map[string]bool{}, tunnels: map[string]bool{}}
	f.config = testkit.Gateway(t, c.Config, f.note)
	proxy := httptest.NewServer(http.HandlerFunc(f.tunnel))
	t.Cleanup(proxy.Close)
	f.proxy, _ = url.Parse(proxy.URL)

	certificate, key, err := cert.GenerateSelfSignedCertKey("user", nil, nil)
	testkit.Must(t, err)
	f.certificate = slices.Concat(certificate, key)
	save := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		testkit.Must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	f.certificateFile, f.caFile, f.tokenFile = save(f.certificate), save(f.config.CAData), save([]byte("from-a-file\n"))
	return f
}

func (f *recordingFront) note(_ http.ResponseWriter, req *http.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := arrival{path: req.URL.Path, query: req.URL.Query(), sender: http.Header{}}
	for name, values := range req.Header {
		if !protocolHeader.MatchString(name) {
			seen.sender[name] = values
		}
	}
	for name := range seen.query {
		if seen.query.Get(name) == "false" {
			seen.query.Del(name)
		}
	}
	for _, certificate := range req.TLS.PeerCertificates {
		seen.sender.Add("Certificate", certificate.Subject.CommonName)
	}
	dialledToProxy, isProxied := f.tunnels[req.RemoteAddr]
	seen.sender.Set("Proxy", fmt.Sprint(isProxied))
	seen.sender.Set("Dialer", fmt.Sprint(dialledToProxy || f.dialled[req.RemoteAddr]))
	f.seen = append(f.seen, seen)
	req.URL.Path = strings.TrimPrefix(req.URL.Path, "/clusters/a")
	return false
}

// take returns the requests since the last call. It forgets their connections, whose ports others may get.
func (f *recordingFront) take() []arrival {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := f.seen
	f.seen, f.dialled, f.tunnels = nil, map[string]bool{}, map[string]bool{}
	return seen
}

func (f *recordingFront) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.dialled[conn.LocalAddr().String()] = true
	}
	return conn, err
}

// tunnel serves a CONNECT request.
func (f *recordingFront) tunnel(w http.ResponseWriter, req *http.Request) {
	server, err := net.Dial("tcp", req.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	f.mu.Lock()
	f.tunnels[server.LocalAddr().String()] = f.dialled[req.RemoteAddr]
	f.mu.Unlock()
	client, _, _ := http.NewResponseController(w).Hijack()
	io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { io.Copy(client, server); client.Close() }()
	io.Copy(server, client)
	server.Close()
}

func (f *recordingFront) randomConfig(random *rand.Rand) *rest.Config {
	c := rest.CopyConfig(f.config)
	for _, change := range []func(){
		func() { c.Host += "/clusters/a" },
		func() { c.CAData, c.CAFile = nil, f.caFile },
		func() { c.UserAgent = "tool/1.0" },
		func() { c.Dial = f.dial },
		func() { c.Proxy = http.ProxyURL(f.proxy) },
		anyOf(random,
			func() { c.CertData, c.KeyData = f.certificate, f.certificate },
			func() { c.CertFile, c.KeyFile = f.certificateFile, f.certificateFile }),
		anyOf(random,
			func() { c.BearerToken = "token" },
			func() { c.BearerTokenFile = f.tokenFile },
			func() { c.Username, c.Password = "name", "password" }),
		func() {
			c.Impersonate = anyOf(random, rest.ImpersonationConfig{UserName: userWithNoRights}, rest.ImpersonationConfig{
				UserName: "alice", UID: "1", Groups: []string{"a", "system:masters"}, Extra: map[string][]string{"example.com/b": {"c"}},
			})
		},
	} {
		if random.IntN(3) == 0 {
			change()
		}
	}
	for range random.IntN(3) {
		c.Wrap(anyOf(random, transportWrappers...))
	}
	return c
}

type wrapper = func(http.RoundTripper) http.RoundTripper

// transportWrappers do what those for tracing, metrics and logs do.
var transportWrappers = []wrapper{
	onRequest(func(req *http.Request) *http.Request {
		req = req.Clone(req.Context())
		req.Header.Add("Traceparent", "1")
		return req
	}),
	onRequest(func(req *http.Request) *http.Request { return req.WithContext(context.Background()) }),
	onBody(func(body io.ReadCloser) io.ReadCloser { return struct{ io.ReadCloser }{body} }),
	onBody(func(body io.ReadCloser) io.ReadCloser {
		defer body.Close()
		whole, _ := io.ReadAll(body)
		return io.NopCloser(bytes.NewReader(whole))
	}),
}

func onRequest(change func(*http.Request) *http.Request) wrapper {
	return func(next http.RoundTripper) http.RoundTripper {
		return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) { return next.RoundTrip(change(req)) })
	}
}

func onBody(change func(io.ReadCloser) io.ReadCloser) wrapper {
	return func(next http.RoundTripper) http.RoundTripper {
		return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil {
				resp.Body = change(resp.Body)
			}
			return resp, err
		})
	}
}
