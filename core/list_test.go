package core

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAListIsWholeOrAnError(t *testing.T) {
	t.Parallel()
	const page = `{"metadata": {"continue": %q}, "items": [{"metadata": {"name": %q}}]}`
	for name, test := range map[string]struct {
		code       int
		last, want string
	}{
		"whole":          {200, fmt.Sprintf(page, "", "b"), "a b"},
		"null for items": {200, `{"kind": "PodList", "metadata": {}, "items": null}`, "a"},
		"expired":        {410, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}`, "unpaged"},
		"no list":        {200, `{"kind": "Status", "metadata": {}, "status": "Failure"}`, KindUnavailable},
		"no end":         {200, fmt.Sprintf(page, "more", "b"), KindUnavailable},
		"cut short":      {200, `{"metadata": {}, "items": [`, KindUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, err := New(testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch query := req.URL.Query(); {
				case !query.Has("limit"):
					fmt.Fprintf(w, page, "", "unpaged")
				case !query.Has("continue"):
					fmt.Fprintf(w, page, "more", "a")
				default:
					w.WriteHeader(test.code)
					io.WriteString(w, test.last)
				}
			})), Options{})
			testkit.Must(t, err)
			defer client.Close()
			listed, err := client.ListPods(bounded.Context(t), Selection{})
			var got []string
			for _, pod := range listed {
				got = append(got, pod.Object.Name)
			}
			if err != nil {
				got = append(got, fault.KindOf(err))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %q (%v), want %s", got, err, test.want)
			}
		})
	}
}
