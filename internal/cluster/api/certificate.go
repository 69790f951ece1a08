package api

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// certificateFiles follows a client certificate that is renewed in its files. client-go does that with goroutines
// which nothing can stop, and which v0.35 keeps for good.
type certificateFiles struct {
	certificate, key string
	period           time.Duration // between two looks at the files
	connections      *connrotation.Dialer

	mu     sync.Mutex
	inUse  *tls.Certificate // nil before the first handshake
	looked time.Time
}

// followCertificateFiles takes that work from client-go, if config has a certificate that is only in files.
func followCertificateFiles(config *transport.Config, period time.Duration) {
	settings := &config.TLS
	if settings.CertFile == "" || settings.KeyFile == "" || len(settings.CertData) > 0 || len(settings.KeyData) > 0 {
		return
	}
	f := &certificateFiles{
		certificate: settings.CertFile, key: settings.KeyFile, period: period,
		connections: connrotation.NewDialer(config.DialHolder.Dial),
	}
	settings.CertFile, settings.KeyFile, settings.GetCertHolder = "", "", &transport.GetCertHolder{GetCert: f.current}
	config.DialHolder = &transport.DialHolder{Dial: f.connections.DialContext}
	config.Wrap(Layer(f.send))
}

// current returns the certificate for a handshake. It changes only in send, so all connections have the same.
func (f *certificateFiles) current() (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inUse == nil {
		loaded, err := tls.LoadX509KeyPair(f.certificate, f.key)
		if err != nil {
			return nil, err
		}
		f.inUse, f.looked = &loaded, time.Now()
	}
	return f.inUse, nil
}

// send first closes the connections of a certificate that has been replaced. The API server would refuse their
// requests once that has expired.
func (f *certificateFiles) send(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	if f.renew() {
		f.connections.CloseAll()
	}
	return next.RoundTrip(req)
}

func (f *certificateFiles) renew() (hasChanged bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inUse == nil || time.Since(f.looked) < f.period {
		return false
	}
	f.looked = time.Now()
	loaded, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil || bytes.Equal(loaded.Certificate[0], f.inUse.Certificate[0]) { // the two may be half written
		return false
	}
	f.inUse = &loaded
	return true
}
