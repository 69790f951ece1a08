//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

// These jobs are larger than the lab can hold. Each runs at a tenth of its size too.

func atScale(t *testing.T, title string, size int, script string, serve func(size int) *rest.Config) {
	for _, size := range []int{size / 10, size} {
		kubeconfig := testkit.WriteKubeconfig(t, (&testkit.Cluster{Namespace: "default"}).Kubeconfig(serve(size)))
		job{title: fmt.Sprintf(title, size), mark: "done", countsCPU: true, contenders: []contender{
			{name: "kstar", argv: kstar("size = %d\n%s", size, script), lines: size},
		}}.compare(t, "no cluster", kubeconfig)
	}
}

func TestScaleOfAWatch(t *testing.T) {
	pod, err := os.ReadFile("../core/testdata/pod.json")
	testkit.Must(t, err)
	// Of two fields with one name, the last counts.
	item := string(bytes.TrimSuffix(bytes.TrimSpace(pod), []byte("}")))
	named := func(i int) string {
		return fmt.Sprintf(`%s,"metadata":{"name":"p%d","uid":"%[2]d","resourceVersion":"1"}}`, item, i)
	}
	const script = `for event in pod.watch():
    print("done")
    size -= 1
    if size == 0:
        break`
	atScale(t, "CPU time to watch %d pods", 100_000, script, func(size int) *rest.Config {
		return testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			query := req.URL.Query()
			if query.Has("watch") {
				_ = http.NewResponseController(w).Flush()
				<-req.Context().Done()
				return
			}
			from, _ := strconv.Atoi(query.Get("continue"))
			limit, _ := strconv.Atoi(query.Get("limit"))
			var items []string
			for i := from; i < min(from+limit, size); i++ {
				items = append(items, named(i))
			}
			next := ""
			if from+limit < size {
				next = strconv.Itoa(from + limit)
			}
			fmt.Fprintf(w, `{"metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
		}))
	})
}

func simulatedPods(t *testing.T) func(int) *rest.Config {
	return func(size int) *rest.Config {
		c := testkit.Simulated(t)
		c.Namespace = "default"
		each(size, func(i int) {
			c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p%d, labels: {app: many}}, spec: {containers:
				[{name: main, image: $IMAGE, command: [sh, -c, "echo done; sleep 3600"]}]}}`, i)
		})
		c.AwaitReady(fmt.Sprint("p", size-1))
		return c.Config
	}
}

func TestScaleOfCommands(t *testing.T) {
	atScale(t, "CPU time for a command in each of %d pods", 5000,
		"parallel(lambda p: "+fmt.Sprintf(echo, "p")+", pod.list('app=many'))", simulatedPods(t))
}

func TestScaleOfLogs(t *testing.T) {
	const script = `for line in pod.follow(selector = "app=many"):
    print(line.text)
    size -= 1
    if size == 0:
        break`
	atScale(t, "CPU time to follow %d logs", 500, script, simulatedPods(t))
}
