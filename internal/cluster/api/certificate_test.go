package api

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestACertificateThatIsRenewedInItsFileIsUsed(t *testing.T) {
	config := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		io.WriteString(w, req.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	file := filepath.Join(t.TempDir(), "user.pem")
	config.CertFile, config.KeyFile = file, file
	issue := func(name string) {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(file, append(certificate, key...), 0o600))
	}
	issue("first")
	client, err := New(config, Options{})
	testkit.Must(t, err)
	defer client.Close()
	timing := DefaultTiming()
	timing.Ping = 2 * time.Second
	testkit.Must(t, client.SetTiming(timing))
	isKnownAs := func(name string) bool {
		answer, err := client.GetPath(bounded.Context(t), "/")
		return err == nil && strings.HasPrefix(string(answer), name)
	}
	if !isKnownAs("first") {
		t.Fatal("the certificate was not sent")
	}
	issue("second")
	testkit.Eventually(t, "the new certificate to be sent", func() bool { return isKnownAs("second") })
}
