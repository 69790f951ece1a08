//go:build unix

package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func listProcesses() ([]process, error) {
	if runtime.GOOS == "linux" { // where a container may have no ps
		return listFromProc()
	}
	return listFromPS()
}

func listFromProc() (all []process, _ error) {
	const state, parent, startTime = 0, 1, 19 // among the fields that follow the name
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file) //nolint:gosec // it is empty if the process has exited
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > startTime {
			all = appendLiving(all, filepath.Base(filepath.Dir(file)), fields[parent], fields[state], fields[startTime])
		}
	}
	if len(all) == 0 {
		return nil, errors.New("its processes cannot be listed without /proc")
	}
	return all, nil
}

func listFromPS() (all []process, _ error) {
	//nolint:noctx // it runs because a context has ended
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "lstart=").Output()
	if err != nil {
		return nil, fmt.Errorf("its processes cannot be listed: %w", err)
	}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 {
			all = appendLiving(all, fields[0], fields[1], fields[2], strings.Join(fields[3:], " "))
		}
	}
	return all, nil
}

func appendLiving(all []process, pidText, parentText, state, started string) []process {
	pid, pidErr := strconv.Atoi(pidText)
	parent, parentErr := strconv.Atoi(parentText)
	if pidErr != nil || parentErr != nil || strings.HasPrefix(state, "Z") {
		return all
	}
	return append(all, process{pid: pid, parent: parent, started: started})
}

// writesTo reports whether Linux shows one of the pipes as a process's stdout or stderr.
func writesTo(pid int, pipes []fs.FileInfo) bool {
	return slices.ContainsFunc([]int{1, 2}, func(descriptor int) bool {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)) // it is empty for another user's
		return slices.ContainsFunc(pipes, func(pipe fs.FileInfo) bool {
			stat, ok := pipe.Sys().(*syscall.Stat_t)
			return ok && target == fmt.Sprintf("pipe:[%d]", stat.Ino)
		})
	})
}
