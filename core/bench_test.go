package core_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
)

func BenchmarkListPods(b *testing.B) {
	pod, err := os.ReadFile("testdata/pod.json")
	testkit.Must(b, err)
	item := bytes.Replace(pod, []byte(`"kind":"Pod","apiVersion":"v1",`), nil, 1)
	const pageSize = 500
	items := bytes.Repeat(append([]byte{','}, item...), pageSize)[1:]
	for _, count := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			client, err := core.New(testkit.Serve(b, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				next := req.URL.Query().Get("continue") + "x"
				if len(next)*pageSize == count {
					next = ""
				}
				fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[%s]}`, next, items)
			})), core.Options{})
			testkit.Must(b, err)
			defer client.Close()
			b.ReportAllocs()
			for b.Loop() {
				if pods, err := client.ListPods(b.Context(), core.Selection{}); len(pods) != count {
					b.Fatal(len(pods), err)
				}
			}
		})
	}
}

// The simulator answers at once, so this is the time that kstar and the protocol take.
func BenchmarkCommand(b *testing.B) {
	c := testkit.Simulated(b)
	c.StartShellPod("bb")
	client, err := core.New(c.Config, core.Options{Namespace: c.Namespace})
	testkit.Must(b, err)
	defer client.Close()
	target, command := core.Target{Name: "bb"}, core.ExecOptions{Command: []string{"true"}}
	session, err := client.Session(b.Context(), target, core.SessionOptions{})
	testkit.Must(b, err)
	b.Run("exec", func(b *testing.B) {
		for b.Loop() {
			_, err := client.Exec(b.Context(), target, command)
			testkit.Must(b, err)
		}
	})
	b.Run("session", func(b *testing.B) {
		for b.Loop() {
			_, err := session.Exec(b.Context(), command)
			testkit.Must(b, err)
		}
	})
}
