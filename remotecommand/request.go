package remotecommand

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
)

// An execRequest is what the URL of an exec asks for.
type execRequest struct {
	server                          string // with any path under which a proxy serves it
	endpoint                        string // the URL without its user and its query, which may hold secrets
	container                       lookup.ContainerInstance
	argv                            []string
	stdin, stdout, stderr, terminal bool
	otherParameters                 url.Values
}

var execPath = regexp.MustCompile(`^(.*)/api/v1/namespaces/([^/]+)/pods/([^/]+)/exec$`)

func parseExec(u *url.URL) (_ execRequest, isExec bool) {
	parts := execPath.FindStringSubmatch(u.Path)
	if parts == nil {
		return execRequest{}, false
	}
	query := u.Query()
	isSet := func(name string) bool { // as the API server reads a boolean
		return query.Has(name) && query.Get(name) != "0" && !strings.EqualFold(query.Get(name), "false")
	}
	others := maps.Clone(query)
	for _, known := range []string{"container", "command", "stdin", "stdout", "stderr", "tty"} {
		others.Del(known)
	}
	return execRequest{
		server:    (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: parts[1]}).String(),
		endpoint:  (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String(),
		container: lookup.ContainerInstance{Namespace: parts[2], Pod: parts[3], Name: query.Get("container")},
		argv:      query["command"], otherParameters: others,
		stdin: isSet("stdin"), stdout: isSet("stdout"), stderr: isSet("stderr"), terminal: isSet("tty"),
	}, true
}

func parseExecText(text string) (_ execRequest, isExec bool) {
	u, err := url.Parse(text)
	if err != nil {
		return execRequest{}, false
	}
	return parseExec(u)
}

// sendWithOtherParameters adds them to each request, since a proxy may choose the cluster by one.
func (r execRequest) sendWithOtherParameters(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	req = req.Clone(req.Context())
	query := req.URL.Query()
	maps.Copy(query, r.otherParameters)
	req.URL.RawQuery = query.Encode()
	return next.RoundTrip(req)
}
