package workload

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestLacksPods(t *testing.T) {
	t.Parallel()
	const rolling = `status: {desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 1}`
	for _, test := range []struct {
		kind, fields string
		want         bool
	}{
		{"Deployment", `spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 0}`, true},
		{"Deployment", `spec: {replicas: 0}`, false},
		{"StatefulSet", `spec: {replicas: 2}, status: {replicas: 1}`, true},
		{"StatefulSet", `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {replicas: 2}`, false},
		{"DaemonSet", `status: {desiredNumberScheduled: 2, currentNumberScheduled: 1}`, true},
		{"DaemonSet", `spec: {updateStrategy: {rollingUpdate: {maxSurge: 10%}}}, ` + rolling, true},
		{"DaemonSet", `spec: {updateStrategy: {type: OnDelete}}, ` + rolling, false},
		{"Job", `spec: {parallelism: 3, completions: 5}, status: {active: 1, succeeded: 3}`, true},
		{"Job", `spec: {parallelism: 3, completions: 5}, status: {active: 1, succeeded: 4}`, false},
		{"Job", `spec: {parallelism: 3}, status: {active: 1, succeeded: 1}`, false},
		{"Job", `spec: {suspend: true}`, false},
		{"Job", `status: {conditions: [{type: Failed, status: "True"}]}`, false},
	} {
		var state State
		if err := yaml.Unmarshal([]byte("{"+test.fields+"}"), &state); err != nil {
			t.Fatal(err)
		}
		if got := state.LacksPods(test.kind); got != test.want {
			t.Errorf("a %s with %s: got %t, want %t", test.kind, test.fields, got, test.want)
		}
	}
}
