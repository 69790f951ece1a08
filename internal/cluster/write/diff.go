package write

import (
	"context"
	"net/http"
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
		text, err := b.diffOfItem(ctx, item, objects[i])
		if err != nil {
			return "", about(item, err, "")
		}
		diff.WriteString(text)
	}
	return diff.String(), nil
}

func (b *batch) diffOfItem(ctx context.Context, item *manifest, applied *api.Object) (_ string, err error) {
	if item.readErr != nil {
		return "", item.readErr
	}
	// What someone else has written between the reading and the dry run would show as the manifest's doing.
	for attempt := 1; item.current != nil && item.current.ResourceVersion != applied.ResourceVersion &&
		applied.ResourceVersion != ""; attempt++ {
		if attempt == maxAttempts {
			return "", fault.New(fault.Unavailable, "it keeps changing while it is compared")
		}
		applied, err = b.write(ctx, item, true)
		if err != nil {
			return "", err
		}
	}
	l := api.Location{Resource: kinds.Resource{Kind: applied.Kind}, Namespace: applied.Namespace, Name: applied.Name}
	l.Resource.Group = item.GroupVersionKind().Group
	return DiffOf(ctx, b.client.Client, l, jsonOf(item.current), applied.JSON)
}

// diff returns what the apply that has been prepared is going to change.
func (a *application) diff(ctx context.Context, force bool) (string, error) {
	if a.readErr != nil {
		return "", a.readErr
	}
	applied, err := a.dryRun(ctx, a.handover, force)
	if err != nil {
		return "", err
	}
	return DiffOf(ctx, a.client.Client, a.target, jsonOf(a.current), applied)
}

// diffOfRequest returns what a creation or a patch is going to change.
func diffOfRequest(ctx context.Context, c *discovery.Client, l api.Location, r api.Request) (_ string, err error) {
	var before []byte
	if r.Method != http.MethodPost {
		reading := l.Request()
		reading.Subresource = r.Subresource
		before, err = c.Do(ctx, reading)
		if err != nil {
			return "", err
		}
	}
	after, err := send(ctx, c, l, r.AsDryRun())
	if err != nil {
		return "", err
	}
	return DiffOf(ctx, c.Client, l, before, after)
}

func jsonOf(object *api.Object) []byte {
	if object == nil {
		return nil
	}
	return object.JSON
}

// DiffOf compares two states of an object, in JSON. One in which it does not exist is nil.
func DiffOf(ctx context.Context, c *api.Client, l api.Location, before, after []byte) (string, error) {
	sides, err := maskedSides(ctx, c, l, before, after)
	if err != nil {
		return "", err
	}
	return unified(l, sides), nil
}

// maskedSides returns the content of two states, with no secret in it.
func maskedSides(
	ctx context.Context, c *api.Client, l api.Location, before, after []byte,
) (sides [2]map[string]any, err error) {
	for i, raw := range [][]byte{before, after} {
		sides[i], err = contentOf(l, raw)
		if err != nil {
			return sides, err
		}
	}
	if l.Resource.GroupKind() == kinds.Secrets.GroupKind() {
		maskSecret(sides[0], sides[1])
	}
	hideSecrets(sides[0], sides[1], c.Policy.Secrets(ctx))
	return sides, nil
}

func unified(l api.Location, sides [2]map[string]any) string {
	var texts [2][]byte
	for i, side := range sides {
		if side != nil {
			texts[i], _ = yaml.Marshal(side) // it has come from JSON
		}
	}
	name := path.Join(l.Namespace, l.Resource.Singular(), l.Name)
	return udiff.Unified("live/"+name, "applied/"+name, string(texts[0]), string(texts[1]))
}

// contentOf returns the fields of an object, less those that the server keeps for itself. For nil it is nil.
func contentOf(l api.Location, raw []byte) (fields map[string]any, _ error) {
	if raw == nil {
		return nil, nil
	}
	err := (&api.Object{Kind: l.Resource.Kind, Name: l.Name, JSON: raw}).Decode(&fields)
	for _, name := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	return fields, err
}
