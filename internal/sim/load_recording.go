package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// addHeader comes before the other manifests, as it says how they are to be taken.
func (l *load) addHeader(o object) error {
	if o.GetKind() != "Recording" || o.GetAPIVersion() != recording.APIVersion {
		return nil
	}
	if spec, _ := o.Object["spec"].(map[string]any); fmt.Sprint(spec["version"]) != fmt.Sprint(recording.Version) {
		return fmt.Errorf("this kstar reads recordings of version %d, and this one has %v: upgrade kstar",
			recording.Version, cmp.Or(spec["version"], any("none")))
	}
	header, err := specOf[recording.Header](o)
	switch {
	case err != nil:
		return fmt.Errorf("the Recording is invalid: %w", err)
	case l.header != nil:
		return errors.New("this is a second Recording, and a fixture may be only one")
	}
	l.header = &header
	for _, recorded := range header.Kinds {
		k := kinds.New(recorded.APIVersion, recorded.Kind, recorded.Namespaced, recorded.ShortNames...)
		k.Resource = recorded.Plural
		served, _ := l.kinds.find(func(other kind) bool { return other.GroupResource() == k.GroupResource() })
		if served.Version != k.Version {
			l.kinds = l.kinds.with(k)
		}
	}
	return nil
}

func (l *load) addCommand(o object) error {
	spec, err := specOf[recording.Command](o)
	switch {
	case err != nil:
		return err
	case l.header == nil:
		return errors.New("it belongs in a recording; in any other fixture, define a Program")
	case (len(spec.Argv) == 0) == (spec.Transfer == "") && !spec.Debug:
		return errors.New("it needs either argv or transfer")
	case spec.Silence.Duration < 0 || spec.Duration.Duration < spec.Silence.Duration:
		return errors.New("its duration may not be negative, nor shorter than its silence")
	case spec.ExitCode < 0 || spec.ExitCode > 255:
		return fmt.Errorf("the exit code %d is not from 0 to 255", spec.ExitCode)
	}
	l.commands = append(l.commands,
		&recordedCommand{Command: spec, namespace: cmp.Or(o.GetNamespace(), l.namespace), salt: l.header.Salt})
	return errors.Join(oneOf("transfer", spec.Transfer, "read", "download", "upload"),
		oneOf("end", spec.End, recording.EndLost, recording.EndNever, recording.EndTooLarge, recording.EndNoProgram))
}

// A loadedLog has been checked, and is written once its pod is there.
type loadedLog struct {
	recording.Log
	pod   key
	times []time.Time // of its lines, if they have them
}

func (l *load) addLog(o object) error {
	spec, err := specOf[recording.Log](o)
	if err != nil {
		return err
	}
	log := loadedLog{Log: spec, pod: newKey(podResource, cmp.Or(o.GetNamespace(), l.namespace), spec.Pod)}
	pod := cmp.Or(l.objects[log.pod], l.cluster.objects[log.pod])
	if pod == nil {
		return fmt.Errorf("the fixture has no pod %q", spec.Pod)
	}
	if _, found := containerNamed(as[corev1.Pod](pod), spec.Container); !found {
		return fmt.Errorf("pod %s has no container %q", spec.Pod, spec.Container)
	}
	if spec.Timestamps {
		var text strings.Builder
		for line := range strings.Lines(string(spec.Text)) {
			stamp, rest, _ := strings.Cut(line, " ")
			at, err := time.Parse(time.RFC3339Nano, stamp)
			if err != nil {
				return fmt.Errorf("the line %.60q does not begin with a time and a space", line)
			}
			log.times = append(log.times, at)
			text.WriteString(rest)
		}
		log.Text = recording.Text(text.String())
	}
	l.logs = append(l.logs, log)
	return nil
}

// storeRecording takes over what a recording holds beside its objects. The caller holds the lock.
func (l *load) storeRecording() {
	c, header := l.cluster, l.header
	c.replay.commands = append(c.replay.commands, l.commands...)
	c.minorVersion = cmp.Or(header.Kubernetes, c.minorVersion)
	for _, request := range header.Forbidden {
		c.refusals = append(c.refusals, &refusal{
			Refusal: Refusal{Resource: request.Resource, Verb: request.Verb, Name: request.Name},
			code:    http.StatusForbidden, struck: true,
		})
	}
	if len(header.NotReplayed) > 0 {
		c.warn("the recorded run used what is only simulated, and so may go otherwise: " +
			strings.Join(header.NotReplayed, ", "))
	}
}

// storeLogs writes the logs. Those of a recording are as old as they were, unless that would put a line into the
// future. The caller holds the lock.
func (l *load) storeLogs() {
	for _, log := range l.logs {
		var shift time.Duration
		if l.header != nil && len(log.times) > 0 {
			shift = min(l.elapsed(), time.Since(slices.MaxFunc(log.times, time.Time.Compare)))
		}
		to, number := l.cluster.writableLog(log.pod, log.Container, log.Previous), 0
		for line := range strings.Lines(string(log.Text)) {
			at := time.Now()
			if log.times != nil {
				at = log.times[number].Add(shift)
			}
			to.writeAt(at, []byte(line))
			number++
		}
	}
}

const (
	// lingerDelay is how long a recorded deletion waits beyond the last moment at which the run saw the object.
	lingerDelay = 2 * time.Second
	// stuckAfter is how long after its deadline an object must have been seen for its deletion to count as stuck.
	stuckAfter = time.Minute
)

// resumeDeletions has the deletions go on that a recording has caught under way. One that was stuck stays so, unless
// the recording has what holds it. The caller holds the lock.
func (l *load) resumeDeletions() {
	c := l.cluster
	for _, k := range l.order {
		o := l.objects[k]
		if l.header == nil || o.GetDeletionTimestamp() == nil {
			continue
		}
		deadline, lastSeen := o.GetDeletionTimestamp().Time, time.Now().Add(l.header.Terminating[o.GetUID()].Duration)
		isHeld := slices.ContainsFunc(o.GetFinalizers(), func(name string) bool { return c.isHeldBy(name, o) })
		if lastSeen.Sub(deadline) > stuckAfter && !isHeld {
			continue
		}
		began := deadline.Add(-secondsToDuration(*cmp.Or(o.GetDeletionGracePeriodSeconds(), new(int64))))
		c.after(max(time.Until(lastSeen), time.Until(began))+lingerDelay, func() {
			if same := c.objects[k]; same != nil && same.GetUID() == o.GetUID() {
				c.beginDeletion(k)
			}
		})
	}
}

// elapsed returns the time since the recording began, in whole seconds as the API has them.
func (l *load) elapsed() time.Duration {
	if l.header == nil || l.header.Time.IsZero() {
		return 0
	}
	return time.Since(l.header.Time).Truncate(time.Second)
}

// timeField matches the names under which Kubernetes keeps the time of something that has happened.
var timeField = regexp.MustCompile(`(Timestamp|Time|edAt)$`)

// shiftTimes moves the times in an object's metadata and status, so that it is as old as when it was recorded.
func (l *load) shiftTimes(fields map[string]any) {
	for name, value := range fields {
		switch value := value.(type) {
		case map[string]any:
			if !slices.Contains([]string{"spec", "data", "labels", "annotations"}, name) {
				l.shiftTimes(value)
			}
		case []any:
			for _, item := range value {
				l.shiftTimes(map[string]any{"": item})
			}
		case string:
			if at, err := time.Parse(time.RFC3339, value); err == nil && timeField.MatchString(name) {
				const seconds = len("2006-01-02T15:04:05") // what follows them stays as it is written
				fields[name] = at.Add(l.elapsed()).Format(time.RFC3339)[:seconds] + value[seconds:]
			}
		}
	}
}
