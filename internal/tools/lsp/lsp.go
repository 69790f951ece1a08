// Package lsp is the language server of "kstar lsp". It speaks the protocol, and package editor has the answers.
package lsp

import (
	"context"
	"errors"
	"io"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/kstar-run/kstar/runtime"
)

// Options say how scripts are understood.
type Options struct {
	Version string
	// Check returns what "kstar check" finds in a script, and the runtime that it has taken the script to be for.
	Check func(runtime.Source) ([]runtime.Problem, *runtime.Runtime)
	// Folder returns the local folder that has the files of a library.
	Folder func(library string) (string, error)
}

type server struct {
	protocol.UnimplementedServer
	options      Options
	client       protocol.Client
	documents    map[uri.URI]*document
	formats      formats
	isUp, isDown bool // whether initialize has come, and shutdown
	exit         chan error
}

// Serve answers one client until that leaves. It returns an error unless the client has asked it to shut down.
func Serve(ctx context.Context, stream io.ReadWriteCloser, options Options) error {
	conn := jsonrpc2.NewConn(tolerantStream{jsonrpc2.NewStream(stream)}, jsonrpc2.WithCodec(codec{}))
	s := &server{
		options: options, client: protocol.ClientDispatcher(conn), documents: map[uri.URI]*document{},
		exit: make(chan error, 1),
	}
	// The library's own NewServer handles messages at once, but an answer must follow the changes before it.
	handle := protocol.ServerHandler(s, jsonrpc2.MethodNotFoundHandler)
	conn.Go(ctx, func(ctx context.Context, req *jsonrpc2.Request) (answer any, err error) {
		err = s.checkTurn(req.Method())
		if err == nil {
			answer, err = handle(ctx, req)
		}
		if !req.IsCall() { // an error would end the connection, and editors send many that are of no use here
			err = nil
		}
		return answer, err
	})
	select {
	case err := <-s.exit:
		return err
	case <-conn.Done():
		return errors.Join(s.ending(), conn.Err())
	}
}

// checkTurn refuses a message that the protocol does not allow at this stage.
func (s *server) checkTurn(method string) error {
	switch isFirst := method == protocol.MethodInitialize; {
	case method == protocol.MethodExit:
	case !s.isUp && !isFirst:
		return jsonrpc2.NewError(jsonrpc2.ServerNotInitialized, "the first request must be initialize")
	case s.isUp && isFirst:
		return jsonrpc2.NewError(jsonrpc2.InvalidRequest, "initialize may be sent only once")
	case s.isDown:
		return jsonrpc2.NewError(jsonrpc2.InvalidRequest, "only exit may follow shutdown")
	}
	return nil
}

func (s *server) ending() error {
	if s.isDown {
		return nil
	}
	return errors.New("the editor has left without a shutdown request")
}

// codec knows the protocol's unions.
type codec struct{}

func (codec) Marshal(v any) ([]byte, error)      { return protocol.Marshal(v) }
func (codec) Unmarshal(data []byte, v any) error { return protocol.Unmarshal(data, v) }

func (s *server) Initialize(_ context.Context, params *protocol.InitializeParams) (*protocol.InitializeResult, error) {
	s.isUp, s.formats = true, formatsOf(params.Capabilities)
	return &protocol.InitializeResult{
		ServerInfo: protocol.ServerInfo{Name: "kstar", Version: protocol.NewOptional(s.options.Version)},
		Capabilities: protocol.ServerCapabilities{
			TextDocumentSync: &protocol.TextDocumentSyncOptions{
				OpenClose: new(true), Change: new(protocol.TextDocumentSyncKindFull), Save: protocol.Boolean(true),
			},
			CompletionProvider:    &protocol.CompletionOptions{TriggerCharacters: []string{"."}},
			SignatureHelpProvider: &protocol.SignatureHelpOptions{TriggerCharacters: []string{"(", ","}},
			HoverProvider:         protocol.Boolean(true),
			DefinitionProvider:    protocol.Boolean(true),
		},
	}, nil
}

func (s *server) Shutdown(context.Context) error {
	s.isDown = true
	return nil
}

func (s *server) Exit(context.Context) error {
	select {
	case s.exit <- s.ending():
	default:
	}
	return nil
}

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
