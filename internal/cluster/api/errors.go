package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Classify gives a kind and a hint to the failure of a request that changed nothing.
func (c *Client) Classify(ctx context.Context, err error) *fault.Error {
	server := c.server.Host
	if ctx.Err() != nil {
		return fault.Interrupted(ctx, "waiting for the API server at %s", server)
	}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return Refused(int(answer.ErrStatus.Code), answer)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // its message repeats the whole URL
	}
	failure := fault.New(fault.Unavailable, "cannot reach the API server at %s: %w", server, err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.WithHint("check the kubeconfig's certificate-authority and tls-server-name")
	}
	if refusedPlugin.MatchString(err.Error()) {
		return fault.New(fault.Denied, "%w", err).WithHint("credentialPluginPolicy in the kuberc says which plugins may run")
	}
	if strings.Contains(err.Error(), "getting credentials") { // client-go flattens the plugin's error
		return failure.WithHint("the kubeconfig's credential plugin failed: log in again, or run it by hand")
	}
	return failure.WithHint("check that the context is the right one, and that its cluster and any VPN or tunnel are up")
}

var (
	// misappliedField matches the 500 with which server-side apply refuses an unknown field or a bad value.
	misappliedField = regexp.MustCompile(`^failed to (create typed patch|convert new) object`)
	refusedPlugin   = regexp.MustCompile(`^getting credentials: .*(not allowed: policy|credential plugin allowlist)`)
	rbacRefusal     = regexp.MustCompile(`cannot (\S+) resource (".+?") in API group (".*?") (.+?)(?::|$)`)
	// refusedSecret matches if the authorizer has been told the name, so that a rule for that one Secret will do.
	refusedSecret = regexp.MustCompile(`^secrets ("[^"]+") is forbidden: `)
)

// IsRBACRefusal reports whether err says that the user lacks an RBAC rule.
func IsRBACRefusal(err error) bool { return rbacRefusal.MatchString(err.Error()) }

// Refused gives a kind to an answer of the server, by its HTTP status code.
func Refused(code int, err error) *fault.Error {
	if code == http.StatusInternalServerError && misappliedField.MatchString(err.Error()) {
		code = http.StatusUnprocessableEntity
	}
	kind := fault.Unavailable
	switch code {
	case http.StatusUnauthorized:
		return fault.New(fault.Forbidden, "the API server did not accept the credentials: %w", err).
			WithHint("log in again, or check the kubeconfig's user")
	case http.StatusForbidden:
		kind = fault.Forbidden
		if rule := rbacRefusal.FindStringSubmatch(err.Error()); rule != nil {
			verb, subject, scope := rule[1], fmt.Sprintf("apiGroups: [%s], resources: [%s]", rule[3], rule[2]), rule[4]
			if named := refusedSecret.FindStringSubmatch(err.Error()); named != nil {
				subject += fmt.Sprintf(", resourceNames: [%s]", named[1])
			}
			return fault.New(kind, "%w", err).WithHint("this needs the RBAC rule {%s, verbs: [%q]} %s", subject, verb, scope)
		}
	case http.StatusNotFound:
		kind = fault.NotFound
	case http.StatusConflict:
		kind = fault.Conflict
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType,
		http.StatusUnprocessableEntity:
		kind = fault.Invalid
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
		kind = fault.Limit
	}
	return fault.New(kind, "%w", err)
}

// Garbled returns the error for an answer about res that the Kubernetes API would not have sent.
func Garbled(res kinds.Resource) error {
	return fault.New(fault.Unavailable, "the server's answer about %s is not what the Kubernetes API sends", res.Resource).
		WithHint("check the server's address, and whether a proxy or login page stands in between")
}

// ErrKindRemoved marks the error for a resource that discovery no longer lists.
var ErrKindRemoved = errors.New("the cluster no longer serves")

// IsExpired reports whether the server no longer has the history that a request asked for.
func IsExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// IsMissing reports whether the API server itself, and not a proxy before it, has said that there is no such object.
func IsMissing(err error) bool {
	return fault.Is(err, fault.NotFound) && !apierrors.IsUnexpectedServerError(err)
}
