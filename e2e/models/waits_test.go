package models

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
)

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func TestPodWaitSucceedsOnlyOnAStateThatTheServerHad(t *testing.T) {
	forEachSeed(t, func(w *world) bool {
		w.record(pods)
		add := func(name string) {
			w.create(pods, `{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: web}}, spec: {schedulerName: nobody, containers: [{name: main, image: x}]}}`, name)
		}
		setReady := func(name string, ready string) {
			w.patch(name, `{status: {phase: Running, conditions: [{type: Ready, status: %q}]}}`, ready)
		}
		add("p0")
		add("p1")
		setReady("p0", "True")
		until, count := []string{"ready", "deleted"}[w.IntN(2)], 1+w.IntN(2)

		o := w.during(fmt.Sprintf(`pod.wait(selector = "app=web", until = %q, count = %d, timeout = "3m")`,
			until, count), func() {
			switch name := fmt.Sprint("p", w.IntN(4)); w.IntN(9) {
			case 0:
				add(name)
			case 1, 2: // a replacement, during which there is always a pod that is not ready
				add(name)
				w.remove(fmt.Sprint("p", w.IntN(4)))
			case 3, 4:
				w.remove(name)
			case 5, 6:
				setReady(name, "True")
			case 7:
				setReady(name, "False")
			case 8:
				w.patch(name, `{metadata: {finalizers: %s}}`, []string{"[example.com/hold]", "null"}[w.IntN(2)])
			}
		})
		return w.judge(o, func(s state) bool {
			matching := all[corev1.Pod](s, "Pod")
			if until == "deleted" {
				return len(matching) == 0
			}
			matching = slices.DeleteFunc(matching, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			return len(matching) >= count && !slices.ContainsFunc(matching, func(pod *corev1.Pod) bool { return !isReady(pod) })
		})
	})
}

type widget struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Status                       struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func TestK8sWaitSucceedsOnlyOnACurrentConditionOfALiveObject(t *testing.T) {
	widgets := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	forEachSeed(t, func(w *world) bool {
		testkit.Must(w, w.cluster.Load(
			[]map[string]any{w.decode(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1}]}}`).Object},
			sim.LoadOptions{Namespace: "default"}))
		w.record(widgets)
		o := w.during(`k8s.wait("widget/w", "Ready", timeout = "3m")`, func() {
			switch w.IntN(7) {
			case 0, 1:
				w.create(widgets, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, finalizers: [example.com/hold]}, spec: {size: 0}}`)
			case 2:
				w.patch("widget/w", `{spec: {size: %d}}`, w.Int32())
			case 3:
				w.remove("widget/w")
			case 4:
				w.patch("widget/w", `{metadata: {finalizers: null}}`)
			default: // a generation of 0 is left out
				own := []string{"", ", observedGeneration: 1", ", observedGeneration: 2"}[w.IntN(3)]
				w.patch("widget/w", `{status: {observedGeneration: %d, conditions: [{type: Ready, status: %q%s}]}}`,
					1+w.IntN(2), []string{"True", "False"}[w.IntN(2)], own)
			}
		})
		return w.judge(o, func(s state) bool {
			return slices.ContainsFunc(all[widget](s, "Widget"), func(o *widget) bool {
				return o.DeletionTimestamp == nil && slices.ContainsFunc(o.Status.Conditions, func(c metav1.Condition) bool {
					if c.ObservedGeneration == 0 {
						c.ObservedGeneration = o.Status.ObservedGeneration
					}
					return c.Status == metav1.ConditionTrue && c.ObservedGeneration >= o.Generation
				})
			})
		})
	})
}

func TestRolloutWaitSucceedsOnlyWhenJustTheNewPodsRun(t *testing.T) {
	forEachSeed(t, func(w *world) bool {
		w.record(pods, deployments)
		for _, name := range []string{"web", "other"} { // with the same selector
			w.create(deployments, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
				template: {metadata: {labels: {app: web}, annotations: {version: "0"}}, spec: {terminationGracePeriodSeconds: %d,
				containers: [{name: main, image: x, command: [sh, -c, "trap '' TERM; sleep 9999"]}]}}}}`, name, 1+w.IntN(8))
		}
		time.Sleep(time.Minute)
		newVersion := func(name string) {
			w.patch("deploy/"+name, `{spec: {template: {metadata: {annotations: {version: "%d"}}}}}`, w.Int32())
		}
		newVersion("web")
		o := w.during(`load("@std/rollout.star", "wait"); wait("deploy/web", "3m")`, func() {
			switch w.IntN(12) {
			case 0:
				newVersion("web")
			case 1:
				newVersion("other")
			case 2:
				w.patch("deploy/web", `{spec: {replicas: %d}}`, w.IntN(4))
			case 3:
				w.remove(fmt.Sprint("web-", w.IntN(8)))
			case 4:
				w.cluster.Crash(sim.Target{Namespace: "default", Name: fmt.Sprint("web-", w.IntN(8))}, sim.Crash{ExitCode: 1})
			}
		})
		return w.judge(o, func(s state) bool {
			web := all[appsv1.Deployment](state{"": s["Deployment/web"]}, "Deployment")[0]
			running := slices.DeleteFunc(all[corev1.Pod](s, "Pod"), func(pod *corev1.Pod) bool {
				return !metav1.IsControlledBy(pod, web) || pod.Status.Phase == corev1.PodFailed ||
					pod.Status.Phase == corev1.PodSucceeded
			})
			return len(running) == int(*web.Spec.Replicas) && !slices.ContainsFunc(running, func(pod *corev1.Pod) bool {
				return !isReady(pod) || pod.Annotations["version"] != web.Spec.Template.Annotations["version"]
			})
		})
	})
}

func hasCondition(job *batchv1.Job, wanted batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == wanted && c.Status == corev1.ConditionTrue
	})
}

func TestJobRunReportsOnlyWhatItsOwnJobDid(t *testing.T) {
	forEachSeed(t, func(w *world) bool {
		w.record(pods, jobs)
		code, policy := []int{0, 0, 3, 7}[w.seed%4], []string{"Never", "OnFailure"}[w.IntN(2)]
		manifest := func(database string) string {
			return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: task}, spec: {backoffLimit: %d, template: {spec: {restartPolicy: %s,
				containers: [{name: main, image: x, env: [{name: DB, value: %s}], command: [sh, -c, "echo hello; sleep 9; [ $DB = staging ] || exit %d"]}]}}}}`,
				w.IntN(2), policy, database, code)
		}
		earlier := w.IntN(4) == 0
		if earlier {
			w.create(jobs, "%s", manifest([]string{"staging", "prod"}[w.IntN(2)]))
			time.Sleep(time.Duration(w.IntN(15)) * time.Second)
		}
		// Whether an outage hides the end of a Job with a TTL depends on the order of goroutines, which no
		// seed sets. The successes that forEachSeed asks for come from the quarter that exits with 0 and has none.
		hasTTL := w.seed%4 != 0 && w.IntN(3) > 0
		o := w.during(fmt.Sprintf(`load("@std/job.star", "run"); run(%q, timeout = "3m")`, manifest("prod")), func() {
			states := w.states()
			for _, job := range all[batchv1.Job](states[len(states)-1], "Job") {
				if hasTTL && (hasCondition(job, batchv1.JobComplete) || hasCondition(job, batchv1.JobFailed)) {
					w.remove("job/task")
				}
			}
		})

		ended := func(how batchv1.JobConditionType) func(state) bool {
			return func(s state) bool {
				return slices.ContainsFunc(all[batchv1.Job](s, "Job"), func(job *batchv1.Job) bool {
					return job.Spec.Template.Spec.Containers[0].Env[0].Value == "prod" && hasCondition(job, how)
				})
			}
		}
		switch kind := fault.KindOf(o.err); {
		case (kind == fault.Exit || kind == fault.Failed) && !slices.ContainsFunc(o.states, ended(batchv1.JobFailed)):
			w.Errorf("the Job has not failed, and job.run says: %v", o.err)
		case kind == fault.Exit && o.exitCode != code:
			w.Errorf("got the exit code %d, want %d: %v", o.exitCode, code, o.err)
		case kind == fault.Unavailable && !earlier && len(o.states) > 1:
			w.Errorf("it has created the Job, and says that nothing has changed: %v", o.err)
		}
		return w.judge(o, ended(batchv1.JobComplete))
	})
}
