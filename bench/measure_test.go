//go:build e2e

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
)

var rounds = flag.Int("rounds", 5, "how often each program does each job")

// A contender is one program's way to do a job.
type contender struct {
	name string
	argv []string
	// lines is how many lines with the job's mark it must print. Its time is divided by share, if that is set.
	lines, share int
}

// A job is done by each contender in turn. The ratios are those of the first to each.
type job struct {
	title      string
	mark       string
	contenders []contender
	// repeat multiplies the rounds, for a job that is short and so noisy.
	repeat int
	// countsCPU puts the time on the processor in place of that on the clock.
	countsCPU bool
	// check, if set, takes the place of counting lines. It gets the folder in which the program ran.
	check func(folder string) error
	// pipedBytes, if set, takes that place too. Stdout is then a pipe in place of a file, and must carry so many.
	pipedBytes int
}

type sample struct {
	seconds   float64
	mebibytes int
}

// compare prints a row of a Markdown table for each contender. A first round warms the caches, and does not count.
func (j job) compare(t *testing.T, route, kubeconfig string) {
	samples := make([][]sample, len(j.contenders))
	for round := range *rounds*max(j.repeat, 1) + 1 {
		for turn := range j.contenders {
			i := (round + turn) % len(j.contenders) // so that none always follows the same other
			if s := j.measure(t, j.contenders[i], kubeconfig); round > 0 {
				samples[i] = append(samples[i], s)
			}
		}
	}
	j.print(route, samples)
}

func (j job) print(route string, samples [][]sample) {
	first := median(samples[0])
	for i, c := range j.contenders {
		own, ratios := median(samples[i]), "| |"
		if i > 0 {
			ratios = fmt.Sprintf("| %.2f | %.2f", first.seconds/own.seconds, float64(first.mebibytes)/float64(max(own.mebibytes, 1)))
		}
		printRow(j.title, route, c.name, samples[i], ratios)
	}
}

func printHeader() {
	fmt.Println("| job | route | program | median, ms | least to most | peak MiB | first's time to this | first's " +
		"memory to this |\n|---|---|---|---|---|---|---|---|")
}

func printRow(title, route, program string, samples []sample, ratios string) {
	middle := median(samples)
	fmt.Printf("| %s | %s | %s | %.1f | %.1f to %.1f | %d %s |\n", title, route, program,
		1000*middle.seconds, 1000*samples[0].seconds, 1000*samples[len(samples)-1].seconds, middle.mebibytes, ratios)
}

// median sorts the samples, and returns their middle time with the most memory of any.
func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
	largest := slices.MaxFunc(samples, func(a, b sample) int { return a.mebibytes - b.mebibytes })
	return sample{(samples[len(samples)/2].seconds + samples[(len(samples)-1)/2].seconds) / 2, largest.mebibytes}
}

func (j job) measure(t *testing.T, c contender, kubeconfig string) sample {
	folder := t.TempDir()
	defer os.RemoveAll(folder)
	stdout, err := os.Create(filepath.Join(folder, "stdout"))
	testkit.Must(t, err)
	defer stdout.Close()
	cmd, peak := command(t, folder, kubeconfig, c.argv)
	cmd.Stdout = stdout
	var piped byteCounter
	if j.pipedBytes > 0 {
		cmd.Stdout = &piped // package exec makes a pipe for what is no file
	}
	began := time.Now()
	testkit.Must(t, cmd.Run())
	seconds := time.Since(began).Seconds()
	if j.countsCPU {
		seconds = cpuSeconds(cmd)
	}

	switch {
	case j.check != nil:
		testkit.Must(t, j.check(folder))
	case j.pipedBytes > 0:
		if int(piped) != j.pipedBytes {
			t.Fatalf("%s wrote %d bytes, want %d", c.name, piped, j.pipedBytes)
		}
	default:
		printed, _ := os.ReadFile(stdout.Name())
		if strings.Count(string(printed), j.mark+"\n") != c.lines && strings.Count(string(printed), j.mark+" ") != c.lines {
			t.Fatalf("%s did not print %q %d times:\n%.500s", c.name, j.mark, c.lines, printed)
		}
	}
	return sample{seconds / float64(max(c.share, 1)), peak()}
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// command leaves the measuring of memory to GNU time, which is small, as Linux counts a parent's
// size for its child too.
func command(t *testing.T, folder, kubeconfig string, argv []string) (_ *exec.Cmd, peakMebibytes func() int) {
	cmd := exec.CommandContext(t.Context(), "time", append([]string{"-q", "-f", "%M", "-o", "peak"}, argv...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), "KUBECONFIG="+kubeconfig), os.Stderr
	return cmd, func() int {
		text, err := os.ReadFile(filepath.Join(folder, "peak"))
		testkit.Must(t, err)
		kibibytes, err := strconv.Atoi(strings.TrimSpace(string(text)))
		testkit.Must(t, err)
		return kibibytes >> 10
	}
}

func cpuSeconds(cmd *exec.Cmd) float64 {
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}
