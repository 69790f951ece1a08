package runtime

import (
	"crypto/rand"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

func secretBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "secret", Returns: "secret", Params: "text: string | bytes | secret", Fn: withArgument("text", makeSecret),
			Doc: "Returns a text as a secret, which is then hidden as one from `k8s.secret` is, in any string that " +
				"holds it too. It is for a password from a file, a command or a parameter. " +
				"See [Secrets](guarantees.md#secrets).",
		},
		{
			Name: "random_secret", Returns: "secret", Params: "length=32", Fn: withArgument("length", randomSecret),
			Doc: "Returns a new secret of ASCII letters and digits, from the system's secure random source. " +
				"To store it, put its `.reveal()` in the `stringData` of a Secret.",
		},
	}
}

func makeSecret(call *Call, value starlark.Value) (starlark.Value, error) {
	switch value := value.(type) {
	case data.Secret:
		return call.run.newSecret(value.Reveal()), nil
	case starlark.String:
		return call.run.newSecret(string(value)), nil
	case starlark.Bytes:
		return call.run.newSecret(string(value)), nil
	}
	return nil, fmt.Errorf("text: got %s, want string, bytes or secret", value.Type())
}

func randomSecret(call *Call, length int) (starlark.Value, error) {
	const (
		alphabet  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
		maxLength = 1 << 16
	)
	if length < 1 || length > maxLength {
		return nil, fmt.Errorf("length: got %d, want 1 to %d", length, maxLength)
	}
	text := make([]byte, 0, length)
	for len(text) < length {
		var random [1]byte
		_, _ = rand.Read(random[:]) // it never fails
		// A number beyond the alphabet is drawn again, as a remainder would favour the first letters.
		if i := int(random[0] % 64); i < len(alphabet) {
			text = append(text, alphabet[i])
		}
	}
	return call.run.newSecret(string(text)), nil
}

func (r *execution) newSecret(text string) data.Secret {
	r.secrets.Add(text)
	return data.NewSecret(text).Of(&r.secrets)
}
