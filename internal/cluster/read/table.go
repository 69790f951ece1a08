package read

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
)

// Table returns a header, and a row for each of some objects of one kind. Only the server knows the columns, so a
// row shows its object as it is now. Where the server gives none, as beside an error, it has the name and the age.
func Table(ctx context.Context, c *discovery.Client, objects []*api.Object) ([][]string, error) {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.Namespace)
	}

	served := &servedTable{header: []string{"NAME", "AGE"}, rows: map[types.UID][]string{}}
	err := served.fetch(ctx, c, objects, sets.List(namespaces))
	rows := [][]string{served.header}
	for _, object := range objects {
		row := served.rows[object.UID]
		if row == nil {
			row = plainRow(served.header, object)
		}
		rows = append(rows, slices.Clone(row))
	}
	if len(namespaces) > 1 {
		rows[0] = slices.Insert(rows[0], 0, "NAMESPACE")
		for i, object := range objects {
			rows[i+1] = slices.Insert(rows[i+1], 0, object.Namespace)
		}
	}
	return rows, err
}

func plainRow(header []string, object *api.Object) (row []string) {
	known := map[string]string{"NAME": object.Name}
	if created := object.Metadata().CreationTimestamp; !created.IsZero() {
		known["AGE"] = duration.HumanDuration(time.Since(created.Time))
	}
	for _, column := range header {
		row = append(row, cmp.Or(known[column], "-"))
	}
	return row
}

// A servedTable is what the server has given.
type servedTable struct {
	header []string
	rows   map[types.UID][]string
}

func (t *servedTable) fetch(
	ctx context.Context, c *discovery.Client, objects []*api.Object, namespaces []string,
) error {
	if len(objects) == 0 {
		return fault.New(fault.Invalid, "a table needs at least one object, for its kind")
	}
	kind := schema.FromAPIVersionAndKind(objects[0].APIVersion, objects[0].Kind)
	res, err := c.ResolveKind(ctx, kind.GroupKind().String())
	if err != nil {
		return err
	}
	r := api.Request{
		Resource: res, Query: url.Values{"limit": {"500"}},
		Accept: "application/json;as=Table;v=v1;g=meta.k8s.io, application/json",
	}
	if len(objects) == 1 {
		r.Query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", objects[0].Name).String())
	}
	if len(namespaces) > 1 {
		if err := t.fetchPages(ctx, c.Client, r); !fault.Is(err, fault.Forbidden, fault.Denied) {
			return err
		}
	}
	for _, r.Namespace = range namespaces {
		if err := t.fetchPages(ctx, c.Client, r); err != nil {
			return err
		}
	}
	return nil
}

func (t *servedTable) fetchPages(ctx context.Context, c *api.Client, r api.Request) error {
	defer r.Query.Del("continue")
	for {
		raw, err := c.Do(ctx, r)
		if err != nil {
			return err
		}
		var page metav1.Table
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if decoder.Decode(&page) != nil {
			return api.Garbled(r.Resource)
		}
		if page.Kind != "Table" {
			return nil
		}
		t.add(&page)
		if page.Continue == "" || page.Continue == r.Query.Get("continue") {
			return nil
		}
		r.Query.Set("continue", page.Continue)
	}
}

// add takes the columns that kubectl shows without -o wide.
func (t *servedTable) add(page *metav1.Table) {
	var shown []int
	t.header = nil
	for i, column := range page.ColumnDefinitions {
		if column.Priority == 0 {
			shown, t.header = append(shown, i), append(t.header, strings.ToUpper(column.Name))
		}
	}
	for _, row := range page.Rows {
		var object metav1.PartialObjectMetadata
		if json.Unmarshal(row.Object.Raw, &object) != nil || len(row.Cells) != len(page.ColumnDefinitions) {
			continue
		}
		cells := make([]string, len(shown))
		for i, column := range shown {
			if cell := row.Cells[column]; cell != nil {
				cells[i] = fmt.Sprint(cell)
			}
		}
		t.rows[object.UID] = cells
	}
}
