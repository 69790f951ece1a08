package logs

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestOnlyAContainerThatWillNotRestartIsOutlived(t *testing.T) {
	const onOne = `restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]`
	const all = `restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers}]`
	for _, test := range []struct {
		policy, task, proxy, code string
		want                      bool
	}{
		{policy: "Never", code: "1", want: true},
		{policy: "OnFailure", code: "0", want: true},
		{policy: "OnFailure", code: "1"},
		{policy: "Always", code: "0"},
		{policy: "Always", task: "restartPolicy: Never", code: "0", want: true},
		{policy: "Never", task: onOne, code: "1"},
		{policy: "Never", task: onOne, code: "2", want: true},
		{policy: "Never", proxy: onOne, code: "1", want: true},
		{policy: "Never", proxy: all, code: "0"},
	} {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte(`{
			spec: {restartPolicy: `+test.policy+`, containers: [{name: task, `+test.task+`}, {name: proxy, `+test.proxy+`}]},
			status: {containerStatuses: [{name: task, state: {terminated: {exitCode: `+test.code+`}}}]}}`), &pod); err != nil {
			t.Fatal(err)
		}
		if _, got := outlived(&pod, "task"); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
