package api

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const pageSize = 500

// List returns the objects that r selects, and the one resource version at which they all held.
func (c *Client) List(ctx context.Context, r Request) ([]*Object, string, error) {
	return listAs(ctx, c, r, Unconverted)
}

// Unconverted is the conversion for a caller of [SelectAs] that wants the objects themselves.
func Unconverted(object *Object) (*Object, error) { return object, nil }

// listAs converts the objects of each page while the server prepares the next.
func listAs[T any](ctx context.Context, c *Client, r Request, convert func(*Object) (T, error)) ([]T, string, error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, r.Query)
	r.Query = query

	var all []T
	var converting sync.WaitGroup
	var conversionErr error
	convertPage := func(items []jsontext.Value) error {
		for _, item := range items {
			object, err := NewObject(r.Resource, item)
			if err != nil {
				return err
			}
			c.NoteSeen(r.Resource, object.Namespace, object.Name, object.UID)
			converted, err := convert(object)
			if err != nil {
				return err
			}
			all = append(all, converted)
		}
		return nil
	}
	for {
		raw, err := c.Do(ctx, r)
		converting.Wait()
		if IsExpired(err) && query.Has("continue") { // the pages have outlasted the server's history
			query.Del("continue")
			query.Del("limit")
			all = nil
			continue
		}
		if err := cmp.Or(conversionErr, err); err != nil {
			return nil, "", err
		}
		var page listPage
		if decodeQuickly(raw, &page) != nil || !page.follows(query.Get("continue")) {
			return nil, "", Garbled(r.Resource)
		}
		if page.Metadata.Continue == "" {
			if err := convertPage(page.Items); err != nil {
				return nil, "", err
			}
			return all, page.Metadata.ResourceVersion, nil
		}
		converting.Go(func() { conversionErr = convertPage(page.Items) })
		query.Set("continue", page.Metadata.Continue)
	}
}

type listPage struct {
	Kind     string `json:"kind"`
	Metadata *struct {
		ResourceVersion string `json:"resourceVersion"`
		Continue        string `json:"continue"`
	} `json:"metadata"`
	Items []jsontext.Value `json:"items"`
}

// follows reports whether p is a page of a list that leads on from token. Some servers send null for no items.
func (p *listPage) follows(token string) bool {
	isList := p.Items != nil || strings.HasSuffix(p.Kind, "List")
	return isList && p.Metadata != nil && (token == "" || p.Metadata.Continue != token)
}
