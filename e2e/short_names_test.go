package e2e

import (
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAKindsOwnNameComesBeforeAShortName(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	word := "app" + strings.ReplaceAll(c.Namespace, "-", "")
	for _, defined := range []struct{ group, kind, shortNames string }{
		{group: "a", kind: "Long" + word, shortNames: word + ", x" + word},
		{group: "b", kind: "Other" + word, shortNames: "x" + word},
		{group: "z", kind: "A" + word[1:]},
	} {
		group, plural := defined.group+"."+c.Namespace+".example.org", strings.ToLower(defined.kind)+"s"
		c.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
			spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s, shortNames: [%[4]s]},
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
			plural, group, defined.kind, defined.shortNames)
		defer c.Delete("apiextensions.k8s.io/v1/CustomResourceDefinition", plural+"."+group)
		manifest := `{"apiVersion": "` + group + `/v1", "kind": "` + defined.kind + `", "metadata": {"name": "shop"}}`
		client := connect(t, c, c.Config)
		testkit.Eventually(t, "the kind "+defined.kind, func() bool {
			_, err := client.Create(bounded.Context(t), [][]byte{[]byte(manifest)}, core.WriteOptions{})
			return err == nil
		})
	}

	client, log := connectWithLog(t, c, c.Config)
	kindOf := func(spelling string) string {
		object, err := client.Get(bounded.Context(t), core.Ref{Kind: spelling, Name: "shop"})
		testkit.Must(t, err)
		return object.Kind
	}
	wantEqual(t, kindOf(word), "A"+word[1:])
	wantEqual(t, log.String(), "")
	wantEqual(t, kindOf("x"+word), "Long"+word)
	wantEqual(t, kindOf("x"+word), "Long"+word)
	wantEqual(t, strings.Count(log.String(), "could also mean other"+word), 1)
}
