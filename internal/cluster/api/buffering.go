package api

import "context"

// NoteBuffering records, for the life of the client, that a proxy holds back the data of a
// stream until that ends. nginx does so by default. Readers then ask for short streams.
func (c *Client) NoteBuffering(ctx context.Context) {
	if !c.isBuffered.Swap(true) {
		close(c.buffering)
		c.Inform(ctx, "a proxy before the API server holds streams back, so watches and logs come a few seconds late; "+
			"for nginx, set proxy_buffering off")
	}
}

// Buffering returns a channel that NoteBuffering closes.
func (c *Client) Buffering() <-chan struct{} { return c.buffering }

// IsBuffered reports whether NoteBuffering has been called.
func (c *Client) IsBuffered() bool { return c.isBuffered.Load() }
