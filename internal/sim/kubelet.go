package sim

import (
	"bytes"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// pod returns a copy of a stored pod. The caller holds the lock.
func (c *Cluster) pod(k key) (*corev1.Pod, error) {
	stored := c.objects[k]
	if stored == nil {
		return nil, apierrors.NewNotFound(k.resource, k.name)
	}
	pod := &corev1.Pod{}
	return pod, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, pod)
}

// editPod changes a stored pod. The caller holds the lock.
func (c *Cluster) editPod(k key, edit func(*corev1.Pod)) error {
	pod, err := c.pod(k)
	if err != nil {
		return err
	}
	edit(pod)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err == nil {
		c.write(k, &unstructured.Unstructured{Object: fields})
	}
	return err
}

func runningStatus(name string) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: name, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
}

// startPod puts a pod on the node, unless it waits for another scheduler. As no container ever
// ends, one with an init container stays at that.
func startPod(pod *corev1.Pod) {
	if pod.Status.Phase = corev1.PodPending; pod.Spec.SchedulerName != "" {
		return
	}
	pod.Spec.NodeName, pod.Status.PodIP = "sim", "192.0.2.1"
	if len(pod.Spec.InitContainers) > 0 {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{runningStatus(pod.Spec.InitContainers[0].Name)}
	} else {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	for _, container := range pod.Spec.Containers {
		status := runningStatus(container.Name)
		if pod.Status.Phase == corev1.PodPending {
			status.Ready, status.State = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
}

func ephemeralStatus(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	statuses := pod.Status.EphemeralContainerStatuses
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return &statuses[i]
	}
	return nil
}

func (c *Cluster) startEphemeralContainers(k key) error {
	return c.editPod(k, func(pod *corev1.Pod) {
		for _, container := range pod.Spec.EphemeralContainers {
			if ephemeralStatus(pod, container.Name) == nil && c.lifetime.Err() == nil {
				pod.Status.EphemeralContainerStatuses = append(pod.Status.EphemeralContainerStatuses, runningStatus(container.Name))
				log := &containerLog{cluster: c, name: logName(pod, container.Name)}
				c.processes.Go(func() { c.runEphemeral(k, container, log) })
			}
		}
	})
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func (c *Cluster) runEphemeral(k key, container corev1.EphemeralContainer, log *containerLog) {
	process := Process{Image: container.Image, Stdout: log, Stderr: log}
	replacements := map[string]string{"$$": "$"}
	expand := func(text string) string { // as the kubelet does
		return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
			if value, known := replacements[reference]; known {
				return value
			}
			return reference
		})
	}
	for _, variable := range container.Env {
		value := expand(variable.Value)
		replacements["$("+variable.Name+")"], process.Env = value, append(process.Env, variable.Name+"="+value)
	}
	for _, word := range slices.Concat(container.Command, container.Args) {
		process.Argv = append(process.Argv, expand(word))
	}

	code, err := c.run(c.lifetime, process)
	ended := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Completed"} //nolint:gosec // at most 255
	if err != nil {
		ended.ExitCode, ended.Reason, ended.Message = 128, "StartError", err.Error()
	} else if code != 0 {
		ended.Reason = "Error"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.editPod(k, func(pod *corev1.Pod) { // it may have been deleted
		if status := ephemeralStatus(pod, container.Name); status != nil {
			status.Ready, status.State = false, corev1.ContainerState{Terminated: ended}
		}
	})
}

func logName(pod *corev1.Pod, container string) string { return string(pod.UID) + "/" + container }

// A containerLog stores what a container writes, with a timestamp before each line.
type containerLog struct {
	cluster *Cluster
	name    string
}

func (l *containerLog) Write(p []byte) (int, error) {
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	log := l.cluster.logs[l.name]
	stamp := time.Now().UTC().Format(time.RFC3339Nano) + " " // one for all lines of a write, as in CRI-O
	for line := range bytes.Lines(p) {
		if len(log) == 0 || log[len(log)-1] == '\n' {
			log = append(log, stamp...)
		}
		log = append(log, line...)
	}
	l.cluster.logs[l.name] = log
	l.cluster.notify()
	return len(p), nil
}

func (c *Cluster) serveLog(w http.ResponseWriter, r call) error {
	query := r.URL.Query()
	for sent := 0; ; {
		c.mu.Lock()
		pod, err := c.pod(r.key())
		var log []byte
		var status *corev1.ContainerStatus
		if err == nil {
			log, status = c.logs[logName(pod, query.Get("container"))], ephemeralStatus(pod, query.Get("container"))
		}
		changed := c.changed
		c.mu.Unlock()
		switch {
		case status == nil && sent > 0:
			return nil
		case err != nil:
			return err
		case status == nil || query.Get("timestamps") != "true":
			return errors.New("the simulator has logs only of ephemeral containers, and with timestamps")
		}

		_, _ = w.Write(log[sent:]) // the context tells if the client has gone
		if sent = len(log); status.State.Running == nil || query.Get("follow") != "true" {
			return nil
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return nil
		}
	}
}
