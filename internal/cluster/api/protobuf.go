package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Lists of pods come as protobuf, which costs both sides a fraction of JSON. It names no fields, so it will do only
// while kstar's own types have each one that the server sends.

// AcceptProtobuf is the Accept of such a list. The answer may be JSON all the same.
const AcceptProtobuf = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

var (
	protobufMagic   = []byte("k8s\x00")
	errUnknownField = errors.New("the server has sent a field that kstar's types lack")
	errMalformed    = errors.New("it is not protobuf")
)

// eachField calls visit with the number of each field of a message, and with its content if it has a length.
func eachField(message []byte, visit func(number protowire.Number, content []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return errMalformed
		}
		var content []byte
		if kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):])
		}
		if err := visit(number, content); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// A layout has the fields of a message by their numbers. That of a field which is no message is nil.
type layout map[protowire.Number]layout

var podLayout = sync.OnceValue(func() layout { return layoutOf(reflect.TypeFor[corev1.Pod]()) })

func layoutOf(t reflect.Type) layout {
	switch {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return layoutOf(t.Elem())
	case t.Kind() == reflect.Map:
		return layout{1: nil, 2: layoutOf(t.Elem())}
	case t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return nil // which takes in times and quantities
	}
	fields := layout{}
	for field := range t.Fields() {
		_, rest, _ := strings.Cut(field.Tag.Get("protobuf"), ",")
		text, _, _ := strings.Cut(rest, ",")
		if number, err := strconv.ParseInt(text, 10, 32); err == nil {
			fields[protowire.Number(number)] = layoutOf(field.Type)
		}
	}
	return fields
}

func (l layout) check(message []byte) error {
	return eachField(message, func(number protowire.Number, content []byte) error {
		inner, isKnown := l[number]
		if !isKnown {
			return errUnknownField
		} else if inner == nil {
			return nil
		}
		return inner.check(content)
	})
}

// podsIn splits a PodList, and copies none of it.
func podsIn(answer []byte) (page listPage, err error) {
	const typeField, listField = 1, 2 // of the envelope
	const metadataField, itemField = 1, 2
	err = eachField(bytes.TrimPrefix(answer, protobufMagic), func(number protowire.Number, content []byte) error {
		if number == typeField {
			var kind runtime.TypeMeta
			err := kind.Unmarshal(content)
			page.Kind = kind.Kind
			return err
		} else if number != listField {
			return nil
		}
		return eachField(content, func(number protowire.Number, content []byte) error {
			switch number {
			case metadataField:
				page.Metadata = &metav1.ListMeta{}
				return page.Metadata.Unmarshal(content)
			case itemField:
				page.Items = append(page.Items, content)
			}
			return nil
		})
	})
	page.isProtobuf = true
	return page, err
}

// podFromProtobuf returns an object without JSON, and the pod.
func podFromProtobuf(message []byte) (*Object, *corev1.Pod, error) {
	if err := podLayout().check(message); errors.Is(err, errUnknownField) {
		return nil, nil, err
	}
	pod := &corev1.Pod{}
	if pod.Unmarshal(message) != nil {
		return nil, nil, Garbled(kinds.Pods)
	}
	return &Object{
		APIVersion: kinds.Pods.Version, Kind: kinds.Pods.Kind, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		ResourceVersion: pod.ResourceVersion, Protobuf: message,
	}, pod, nil
}

// PodJSON returns what the server would have sent in place of an object's Protobuf.
func PodJSON(message []byte) []byte {
	pod := &corev1.Pod{}
	_ = pod.Unmarshal(message) // as it did when it was listed
	pod.APIVersion, pod.Kind = kinds.Pods.Version, kinds.Pods.Kind
	return Encode(pod)
}
