package lsp

import (
	"context"
	"errors"

	"go.lsp.dev/jsonrpc2"
)

// A tolerantStream answers a message that is no JSON-RPC with an error, and reads on. The library would end the
// connection, although the header has said where the next message begins.
type tolerantStream struct{ jsonrpc2.Stream }

func (s tolerantStream) Read(ctx context.Context) (jsonrpc2.Message, int64, error) {
	for {
		message, size, err := s.Stream.Read(ctx)
		if _, isOfMessage := errors.AsType[*jsonrpc2.Error](err); !isOfMessage {
			return message, size, err
		}
		if _, err := s.Write(ctx, jsonrpc2.NewResponse(jsonrpc2.ID{}, nil, err)); err != nil {
			return nil, 0, err
		}
	}
}
