package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// The first page has as many objects as kubectl's, or as many bytes in protobuf. It shows how large the objects are,
// and later pages take as many as fit in pageBytes, since each costs a round trip.
const firstPage, firstProtobufPage, pageBytes = 500, 1000, 4 << 20

// List returns the objects that r selects, and the one resource version at which they all held.
func (c *Client) List(ctx context.Context, r Request) ([]*Object, string, error) {
	return listAs(ctx, c, r, objectAlone)
}

// A conversion gets an object of a list, and its pod if that has been decoded already.
type conversion[T any] func(*Object, *corev1.Pod) (T, error)

func objectAlone(object *Object, _ *corev1.Pod) (*Object, error) { return object, nil }

// listAs converts the objects of each page while the server prepares the next.
func listAs[T any](ctx context.Context, c *Client, r Request, convert conversion[T]) ([]T, string, error) {
	limit := firstPage
	if r.Accept == AcceptProtobuf {
		limit = firstProtobufPage
	}
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	maps.Copy(query, r.Query)
	r.Query = query

	var all []T
	var converting sync.WaitGroup
	var conversionErr error
	convertPage := func(page listPage) error {
		for _, item := range page.Items {
			object, pod, err := page.decode(r.Resource, item)
			if err != nil {
				return err
			}
			c.NoteSeen(r.Resource, object.Namespace, object.Name, object.UID)
			converted, err := convert(object, pod)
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
		page, err := pageIn(raw, r)
		if err != nil || !page.follows(query.Get("continue")) {
			return nil, "", Garbled(r.Resource)
		}
		if page.Metadata.Continue == "" {
			if err := convertPage(page); err != nil {
				return nil, "", err
			}
			return all, page.Metadata.ResourceVersion, nil
		}
		converting.Go(func() { conversionErr = convertPage(page) })
		query.Set("continue", page.Metadata.Continue)
		query.Set("limit", strconv.Itoa(max(limit, int(int64(len(page.Items))*pageBytes/int64(len(raw))))))
	}
}

type listPage struct {
	Kind     string           `json:"kind"`
	Metadata *metav1.ListMeta `json:"metadata"`
	Items    []jsontext.Value `json:"items"`

	isProtobuf bool
}

func pageIn(raw []byte, r Request) (page listPage, err error) {
	if r.Accept == AcceptProtobuf && bytes.HasPrefix(raw, protobufMagic) {
		return podsIn(raw)
	}
	return page, decodeQuickly(raw, &page)
}

func (p *listPage) decode(res kinds.Resource, item []byte) (*Object, *corev1.Pod, error) {
	if p.isProtobuf {
		return podFromProtobuf(item)
	}
	object, err := NewObject(res, item)
	return object, nil, err
}

// follows reports whether p is a page of a list that leads on from token. Some servers send null for no items.
func (p *listPage) follows(token string) bool {
	isList := p.Items != nil || strings.HasSuffix(p.Kind, "List")
	return isList && p.Metadata != nil && (token == "" || p.Metadata.Continue != token)
}

// SelectPods lists a selection once, sorted by namespace and name, and converts each pod as its page arrives.
// The objects may have Protobuf in place of JSON.
func SelectPods[T any](
	ctx context.Context, c *Client, selection Selection, convert func(*Object, *corev1.Pod) (T, error),
) ([]T, error) {
	s, err := c.NewSelector(ctx, kinds.Pods, selection)
	if err != nil {
		return nil, err
	}
	if s.Owned == nil && !c.needsJSON.Load() { // the owner's filter reads JSON
		s.Request.Accept = AcceptProtobuf
	}
	all, err := listOnce(ctx, s, func(object *Object, pod *corev1.Pod) (none T, err error) {
		if pod == nil {
			pod, err = object.Pod()
			if err != nil {
				return none, err
			}
		}
		return convert(object, pod)
	})
	if errors.Is(err, errUnknownField) {
		c.needsJSON.Store(true)
		return SelectPods(ctx, c, selection, convert)
	}
	return all, err
}
