package record

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// identities are the fields by which objects find each other. As in the audit log they are not masked, or a
// Secret that holds the word "shop" would take the namespace of that name away.
var identities = []string{"apiVersion", "kind", "name", "namespace", "uid", "labels", "selector", "matchLabels"}

// measures are the fields that hold quantities. With a mask in one of those, the recording could not be loaded.
var measures = []string{"resourceVersion", "resources", "allocatedResources", "capacity", "allocatable"}

// exceptQuantities returns hide for the texts in a measure. A custom resource may have anything under such a name.
func exceptQuantities(hide func(string) string) func(string) string {
	return func(text string) string {
		if _, err := resource.ParseQuantity(text); err == nil {
			return text
		}
		return hide(text)
	}
}

// maskedObject returns the fields of an object, with no secret in them.
func maskedObject(object *api.Object, secrets *secret.Set) (fields map[string]any, _ error) {
	if err := object.Decode(&fields); err != nil {
		return nil, err
	}
	fields["apiVersion"], fields["kind"] = object.APIVersion, object.Kind
	if object.APIVersion == "v1" && object.Kind == "Secret" {
		maskValues(fields)
	}
	binary, _ := fields["binaryData"].(map[string]any)
	delete(fields, "binaryData")
	mask(fields, secrets.RedactData, secrets)
	for name, encoded := range binary {
		text, _ := encoded.(string)
		decoded, _ := base64.StdEncoding.DecodeString(text) // what is not base64 is left out
		binary[name] = base64.StdEncoding.EncodeToString([]byte(secrets.RedactData(string(decoded))))
		fields["binaryData"] = binary
	}
	return fields, nil
}

// maskValues masks all the values of a Secret and their copies in its annotations, which the script need not have read.
func maskValues(fields map[string]any) {
	values, _ := fields["data"].(map[string]any)
	annotations, _, _ := unstructured.NestedStringMap(fields, "metadata", "annotations")
	for name, text := range annotations {
		if secret.MayHoldValue(name, text, values) {
			_ = unstructured.SetNestedField(fields, secret.Placeholder, "metadata", "annotations", name) // its parents are maps
		}
	}
	for name := range values {
		values[name] = base64.StdEncoding.EncodeToString([]byte(secret.Placeholder))
	}
}

// mask applies hide to the texts in a value.
func mask(value any, hide func(string) string, secrets *secret.Set) any {
	switch value := value.(type) {
	case string:
		if _, err := time.Parse(time.RFC3339, value); err != nil {
			return hide(value)
		}
	case []any:
		for i := range value {
			value[i] = mask(value[i], hide, secrets)
		}
	case map[string]any:
		for name, field := range value {
			switch texts, isMap := field.(map[string]any); {
			case isMap && (name == "data" || name == "annotations"):
				for key := range texts { // whose keys may be any word
					texts[key] = mask(texts[key], hide, secrets)
				}
			case strings.HasSuffix(name, "Name"): // a guess from SECRET_NAME must not part a pod from its Secret
				value[name] = mask(field, secrets.Hide, secrets)
			case slices.Contains(measures, name):
				value[name] = mask(field, exceptQuantities(hide), secrets)
			case !slices.Contains(identities, name):
				value[name] = mask(field, hide, secrets)
			}
		}
	}
	return value
}
