package transfer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/files"
)

// receiveFolder fills a stage from a folder's archive. tar does not vouch for a file that is being written, so each
// one that differs between the listings before and after the archive is then downloaded by itself.
func (t *transfer) receiveFolder(
	ctx context.Context, stage *files.Stage, before scripts.Listing, body io.Reader,
) error {
	stream := bufio.NewReader(body)
	archived, err := stage.Unpack(ctx, scripts.NewArchive(stream), t.Exclude)
	if err != nil && !errors.Is(err, files.ErrBrokenArchive) {
		return err
	}
	var after scripts.Listing
	if err == nil {
		var failure error
		after, failure = scripts.ReadListing(stream)
		if fault.Is(failure, fault.Limit) { // any other is the body's, and comes again
			return failure
		}
	}
	// The end proves that all has arrived, or says why the archive is broken.
	if _, reason := io.Copy(io.Discard, stream); reason != nil || err != nil {
		return cmp.Or(reason, err)
	}
	for _, complaint := range readComplaints(t.result.Stderr) {
		if complaint.isLostAndFound() { // tar has added it as an empty folder
			if err := stage.Remove(complaint.entry); err != nil {
				return err
			}
		}
	}
	for _, name := range changedFiles(archived, before, after) {
		if err := t.receiveAgain(ctx, stage, name); err != nil {
			return files.EntryError(ctx, name, files.Error("download", name, err))
		}
	}
	return nil
}

// changedFiles returns the archived files that the listings do not show to be unchanged. It adds those that were
// renamed meanwhile, as a log is by its rotation, since they would otherwise be in the copy under neither name.
func changedFiles(archived []string, before, after scripts.Listing) []string {
	if len(before) == 0 {
		return nil
	}
	changed := map[string]bool{}
	for _, name := range archived {
		if state, listed := before[name]; !listed || state != after[name] {
			changed[name] = true
		}
	}
	inodes := map[string]bool{}
	for _, state := range before {
		inodes[state.Inode] = true
	}
	for name, state := range after {
		if inodes[state.Inode] && before[name].Inode != state.Inode {
			changed[name] = true
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// receiveAgain downloads one file of the folder, from the container that has sent the rest.
func (t *transfer) receiveAgain(ctx context.Context, stage *files.Stage, name string) error {
	file := File{Target: t.pod, Container: t.result.Container, Path: strings.TrimRight(t.Path, "/") + "/" + name}
	single := t.client.newDownload(file, t.retries.limit)
	err := single.receive(ctx, func(head scripts.Head, body io.Reader) error {
		if head.Mode.IsDir() {
			return files.ErrChanged
		}
		return stage.Put(name, head.Mode, body)
	})
	if errors.Is(err, errNoFile) {
		t.warn(ctx, files.HasGone(name))
		return stage.Remove(name)
	}
	return err
}

// A complaint is a line of tar, GNU's or BusyBox's, or of the scripts. entry is empty if the line names none.
type complaint struct{ line, entry string }

func readComplaints(stderr string) (complaints []complaint) {
	for line := range strings.Lines(stderr) {
		c := complaint{line: strings.TrimSuffix(line, "\n")}
		if name, isQuoted := strings.CutPrefix(c.line, "tar: can't open '"); isQuoted {
			c.entry, _, _ = strings.Cut(name, "': ")
		} else {
			c.entry, _, _ = strings.Cut(strings.TrimPrefix(c.line, "tar: "), ": ")
		}
		if !strings.HasPrefix(c.entry, "./") {
			c.entry = ""
		}
		complaints = append(complaints, c)
	}
	return complaints
}

func (c complaint) endsWith(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(c.line, word) })
}

func (c complaint) isLostAndFound() bool {
	return path.Base(c.entry) == files.LostAndFound && c.endsWith("Permission denied")
}

// judgeComplaints returns nil, and warns, if all that tar has passed over may be left out.
func (t *transfer) judgeComplaints(ctx context.Context) error {
	var warnings []string
	complaints := readComplaints(t.result.Stderr)
	for _, c := range complaints {
		switch {
		case c.endsWith("delayed from previous errors", "due to previous errors"):
		case c.endsWith("file changed as we read it"): // the listings show that too
		case c.endsWith("short read", "padding with zeros"):
			return files.ErrChanged
		case c.isLostAndFound():
			warnings = append(warnings, files.MayNotBeRead(path.Clean(c.entry)))
		case c.entry != "" && c.endsWith("No such file or directory", "File removed before we read it"):
			warnings = append(warnings, files.HasGone(path.Clean(c.entry)))
		case c.endsWith("socket ignored"):
			warnings = append(warnings, termtext.Excerpt(c.line, 400))
		default:
			failure := fault.New(kindOfReason(c.line), "%s failed: %s", t.what, termtext.Excerpt(c.line, 400))
			return files.EntryError(ctx, cmp.Or(c.entry, "NAME"), failure)
		}
	}
	if len(complaints) == 0 {
		return fault.New(fault.Failed, "%s failed: tar has given no reason", t.what)
	}
	for _, warning := range warnings {
		t.warn(ctx, warning)
	}
	return nil
}
