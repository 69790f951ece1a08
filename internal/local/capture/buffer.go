package capture

import (
	"runtime/debug"
	"strings"
)

const (
	maxChunk = 1 << 20
	// maxHeldTwice is how much may be in memory both in chunks and in the string.
	maxHeldTwice = 96 << 20
)

// A Buffer collects bytes in chunks. A growing slice would leave copies of itself behind, and so
// need several times the memory of its content. The zero value is empty.
type Buffer struct {
	joined string   // what String has returned last
	chunks [][]byte // what has been written since
	size   int
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		last := len(b.chunks) - 1
		if last < 0 || len(b.chunks[last]) == cap(b.chunks[last]) {
			b.chunks = append(b.chunks, make([]byte, 0, min(max(b.size, len(rest)), maxChunk)))
			last++
		}
		fits := min(len(rest), cap(b.chunks[last])-len(b.chunks[last]))
		b.chunks[last], rest = append(b.chunks[last], rest[:fits]...), rest[fits:]
		b.size += fits
	}
	return len(p), nil
}

// Len returns how many bytes have been written.
func (b *Buffer) Len() int { return b.size }

// String returns them.
func (b *Buffer) String() string {
	if len(b.chunks) == 0 {
		return b.joined
	}
	var text strings.Builder
	text.Grow(b.size) // whose pages take no memory until they are written
	text.WriteString(b.joined)
	unfreed := b.size - len(b.joined) // the garbage of receiving may be as large as the content
	for i, chunk := range b.chunks {
		if unfreed >= maxHeldTwice {
			unfreed = 0
			debug.FreeOSMemory()
		}
		text.Write(chunk)
		unfreed, b.chunks[i] = unfreed+len(chunk), nil
	}
	if b.size-len(b.joined) >= maxHeldTwice {
		debug.FreeOSMemory() // or the collector's next goal would be set by a heap that still had chunks
	}
	b.joined, b.chunks = text.String(), nil
	return b.joined
}
