package standin

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/sim/shell"
)

// An unframer does as unframe.sh. It fails with [shell.ErrInputCut] if the frames break off.
type unframer struct {
	frames *bufio.Reader
	due    int // bytes of the present frame
}

func (u *unframer) Read(p []byte) (int, error) {
	if u.due == 0 {
		line, _ := u.frames.ReadString('\n') // without its end it is no header
		if line == scripts.EndOfFrames {
			return 0, io.EOF
		}
		size, err := strconv.Atoi(strings.TrimSuffix(line, "\n"))
		if err != nil {
			return 0, shell.ErrInputCut
		}
		u.due = size
	}
	n, _ := u.frames.Read(p[:min(len(p), u.due)])
	u.due -= n
	if n == 0 {
		return 0, shell.ErrInputCut
	}
	return n, nil
}
