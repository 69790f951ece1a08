package write

import (
	"context"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Diff returns what [Apply] would change, as a unified diff of YAML. It is empty for no change.
func Diff(ctx context.Context, c *discovery.Client, manifests [][]byte, options Options) (string, error) {
	options.DryRun = true
	b := &batch{client: c, options: options, action: "apply", apply: true}
	objects, err := b.run(ctx, manifests)
	if err != nil {
		return "", err
	}
	var diff strings.Builder
	for i, item := range b.items {
		text, err := b.diffOf(ctx, item, objects[i])
		if err != nil {
			return "", about(item, err, "")
		}
		diff.WriteString(text)
	}
	return diff.String(), nil
}

func (b *batch) diffOf(ctx context.Context, item *manifest, applied *api.Object) (_ string, err error) {
	if item.isHidden != nil {
		return "", item.isHidden
	}
	// What someone else has written between the reading and the dry run would show as the manifest's doing.
	for attempt := 1; item.current != nil && item.current.ResourceVersion != applied.ResourceVersion &&
		applied.ResourceVersion != ""; attempt++ {
		if attempt == maxAttempts {
			return "", fault.New(fault.Unavailable, "it keeps changing while it is compared")
		}
		if applied, err = b.write(ctx, item, true); err != nil {
			return "", err
		}
	}
	sides := [2]map[string]any{}
	for i, object := range []*api.Object{item.current, applied} {
		if sides[i], err = contentOf(object); err != nil {
			return "", err
		}
	}
	if applied.Is(kinds.Secrets) {
		maskSecret(sides[0], sides[1])
	}
	hideSecrets(sides[0], sides[1], b.client.KnownSecrets(ctx))
	var texts [2][]byte
	for i, side := range sides {
		if side != nil {
			texts[i], _ = yaml.Marshal(side) // it has come from JSON
		}
	}
	name := path.Join(applied.Namespace, strings.ToLower(applied.Kind), applied.Name)
	return udiff.Unified("live/"+name, "applied/"+name, string(texts[0]), string(texts[1])), nil
}

// contentOf returns the fields of an object, less those that the server keeps for itself. For nil it is nil.
func contentOf(object *api.Object) (fields map[string]any, _ error) {
	if object == nil {
		return nil, nil
	}
	err := object.Decode(&fields)
	for _, name := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	return fields, err
}
