package write

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/objectcopy"
)

// A manifest is one object of an Apply or a Create.
type manifest struct {
	unstructured.Unstructured
	stringKeys []string // of a Secret: the keys that were given in stringData
	unchanged  bool     // a dry run has shown that the object is as this says already
	warned     bool     // so that a step that is repeated warns once
	// hasLiveReplicas says that spec.replicas is not the caller's, but the count that the object has.
	hasLiveReplicas bool

	// A dry run of an apply sets these.
	current *api.Object // nil if there is none
	readErr error       // why it may not be read, if so
}

func (m *manifest) String() string {
	return strings.ToLower(m.GetKind()) + " " + cmp.Or(m.GetName(), m.GetGenerateName())
}

func (m *manifest) isBuiltIn() bool { return fieldtype.BuiltIn(m.GroupVersionKind()) != nil }

func (m *manifest) is(res kinds.Resource) bool {
	return m.GroupVersionKind().GroupKind() == res.GroupKind()
}

func parseManifest(raw []byte, toApply bool) (*manifest, error) {
	if err := checkUTF8(raw); err != nil {
		return nil, err
	}
	m := &manifest{}
	if kjson.UnmarshalCaseSensitivePreserveInts(raw, &m.Object) != nil || m.GetAPIVersion() == "" || m.GetKind() == "" {
		return nil, fault.New(fault.Invalid, "it needs an apiVersion and a kind")
	}
	m.SetManagedFields(nil) // which the server refuses
	if toApply {
		m.dropNullTexts()
	} else {
		objectcopy.Detach(m.Object)
	}
	if m.is(kinds.Secrets) {
		m.moveStringData()
	}
	return m, nil
}

// checkUTF8 refuses JSON in which a decoder would put U+FFFD for some bytes.
func checkUTF8(raw []byte) error {
	if !utf8.Valid(raw) {
		return fault.New(fault.Invalid, "it has text that is not UTF-8, which the API cannot store")
	}
	return nil
}

// dropNullTexts leaves out a label, or a key of data, that is null, as kubectl apply does. The
// server would store "" for it.
func (m *manifest) dropNullTexts() {
	typeOf := fieldtype.BuiltIn(m.GroupVersionKind())
	if typeOf == nil {
		typeOf = fieldtype.Unknown
	}
	dropNulls(m.Object, func(path []string) bool { return typeOf(path...) != fieldtype.Other })
}

// dropNulls leaves out each field that is null and whose path is wanted, and reports whether there was one.
func dropNulls(value any, wanted func(path []string) bool, path ...string) (hadOne bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			hadOne = dropNulls(item, wanted, append(path, "item")...) || hadOne
		}
	case map[string]any:
		for key, item := range value {
			if item == nil && wanted(append(path, key)) {
				delete(value, key)
				hadOne = true
			}
			hadOne = dropNulls(item, wanted, append(path, key)...) || hadOne
		}
	}
	return hadOne
}

// moveStringData does what the server would. But the server notes who owns a key before it moves that,
// so it could never tell that a later manifest has dropped one. What is malformed is left for it to refuse.
func (m *manifest) moveStringData() {
	texts, _ := m.Object["stringData"].(map[string]any)
	data, isMap := m.Object["data"].(map[string]any)
	if len(texts) == 0 || !isMap && m.Object["data"] != nil {
		return
	}
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range texts {
		if text, isText := value.(string); isText || value == nil {
			data[key], m.stringKeys = base64.StdEncoding.EncodeToString([]byte(text)), append(m.stringKeys, key)
			delete(texts, key)
		}
	}
	m.Object["data"] = data
	if len(texts) == 0 {
		delete(m.Object, "stringData")
	}
}

// encode returns JSON that is also the same value in YAML, as which the server reads an apply.
// There U+0085 is a line break, and the other characters that are escaped here are errors.
func (m *manifest) encode() []byte {
	var out bytes.Buffer
	for _, r := range string(api.Encode(m.Object)) {
		if unicode.IsControl(r) || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes()
}
