package core

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const pageSize = 500

// list returns the objects that r selects, and the one resource version at which they all held.
func (c *Client) list(ctx context.Context, r request) ([]*Object, string, error) {
	return listAs(ctx, c, r, func(object *Object) (*Object, error) { return object, nil })
}

// listAs converts the objects of each page while the server prepares the next.
func listAs[T any](ctx context.Context, c *Client, r request, convert func(*Object) (T, error)) (all []T, version string, _ error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, r.query)
	r.query = query
	var converting sync.WaitGroup
	var unusable error
	for {
		raw, err := c.do(ctx, r)
		converting.Wait()
		if expired(err) && query.Has("continue") { // the pages outlasted the server's history
			query.Del("continue")
			query.Del("limit")
			all = nil
			continue
		}
		if err := cmp.Or(unusable, err); err != nil {
			return nil, "", err
		}
		var page listPage
		if decodeQuickly(raw, &page) != nil || !page.follows(query.Get("continue")) {
			return nil, "", notAPI(r.resource)
		}
		if page.Metadata.Continue == "" {
			if all, err = appendConverted(c, all, r.resource, page.Items, convert); err != nil {
				return nil, "", err
			}
			return all, page.Metadata.ResourceVersion, nil
		}
		converting.Go(func() { all, unusable = appendConverted(c, all, r.resource, page.Items, convert) })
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

// follows reports whether it is a page of a list, and leads on from token. Some servers send null for no items.
func (p *listPage) follows(token string) bool {
	isList := p.Items != nil || strings.HasSuffix(p.Kind, "List")
	return isList && p.Metadata != nil && (token == "" || p.Metadata.Continue != token)
}

func appendConverted[T any](c *Client, all []T, res resource, items []jsontext.Value, convert func(*Object) (T, error)) ([]T, error) {
	for _, item := range items {
		object, err := newObject(res, item)
		if err != nil {
			return nil, err
		}
		c.shells.saw(res, object.Namespace, object.Name, object.UID)
		converted, err := convert(object)
		if err != nil {
			return nil, err
		}
		all = append(all, converted)
	}
	return all, nil
}

// expired reports whether the server no longer has the history that a request asked for.
func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
