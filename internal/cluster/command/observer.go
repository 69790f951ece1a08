package command

import "io"

// An Input is a command's stdin.
type Input struct {
	// Tap, which an observer at the gate may set before the command runs, is told of each read. It may be called
	// after the command has ended.
	Tap func(data []byte, err error)

	source io.Reader
}

func (in *Input) Read(p []byte) (int, error) {
	n, err := in.source.Read(p)
	if in.Tap != nil {
		in.Tap(p[:n], err)
	}
	return n, err
}
