package core

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func TestAListAsProtobufLosesNoField(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/pod.json")
	testkit.Must(t, err)
	var pod corev1.Pod
	testkit.Must(t, json.Unmarshal(text, &pod))
	const listMetadata, items = 1, 2
	const metadata, spec, containers, clusterName, unknown = 1, 2, 2, 15, 900
	for name, added := range map[string][]byte{
		"none":                      nil,
		"one of a newer server":     field(spec, field(containers, field(unknown, []byte("x")))),
		"one that is false":         field(spec, protowire.AppendVarint(protowire.AppendTag(nil, unknown, protowire.VarintType), 0)),
		"one that is there no more": field(metadata, field(clusterName, []byte("x"))),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asProtobuf atomic.Int32
			client := hastyWith(t, testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if !strings.HasPrefix(req.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
					fmt.Fprint(w, `{"metadata": {}, "items": [{"metadata": {"name": "a"}, "onlyInJSON": 1}]}`)
					return
				}
				asProtobuf.Add(1)
				item, _ := pod.Marshal()
				raw := append(field(listMetadata, nil), field(items, append(item, added...))...)
				w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
				_ = protobuf.NewSerializer(nil, nil).Encode(
					&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Raw: raw}, w)
			})), Options{})
			for range 2 {
				listed, err := client.ListPods(bounded.Context(t), Selection{})
				testkit.Must(t, err)
				got, _ := listed[0].Object.MarshalJSON()
				if want, _ := json.Marshal(pod); added == nil && !bytes.Equal(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
				if added != nil && (!bytes.Contains(got, []byte("onlyInJSON")) || asProtobuf.Load() != 1) {
					t.Errorf("after %d lists as protobuf, got %s", asProtobuf.Load(), got)
				}
			}
		})
	}
}
