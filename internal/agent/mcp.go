package agent

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"anvil/internal/failure"
)

// ServerName is the name under which agents know anvil's tools.
const ServerName = "anvil"

// Serve offers a toolbox over MCP until the stream or ctx ends. Neither is an error.
func Serve(ctx context.Context, box Toolbox, instructions string, in io.Reader, out io.Writer) error {
	server := mcp.NewServer(&mcp.Implementation{Name: ServerName, Version: "1"}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	var oneAtATime sync.Mutex
	call := func(callCtx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		// The SDK detaches a call from ctx, and waits for it before it closes.
		callCtx, cancel := context.WithCancel(callCtx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if err := callCtx.Err(); err != nil {
			return nil, err
		}
		text, failed := box.Call(callCtx, req.Params.Name, Arguments(req.Params.Arguments))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: failed}, nil
	}
	for _, t := range box.Tools() {
		server.AddTool(&mcp.Tool{
			Name: t.Name, Description: t.Description, InputSchema: t.Schema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.ReadOnly, OpenWorldHint: new(false)},
		}, call)
	}
	err := server.Run(ctx, &patient{cancelled: ctx.Done(), Transport: &mcp.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}}})
	if ctx.Err() != nil {
		err = nil
	}
	return err
}

// Arguments reads absent arguments as an empty object.
func Arguments(raw []byte) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}")
	}
	return raw
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// Bridge joins a pair of streams to a unix socket, until the far side closes or ctx ends.
func Bridge(ctx context.Context, socket string, in io.Reader, out io.Writer) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return failure.Blocked("no anvil is serving tools there: %w", err).Hint("`anvil run` passes --socket itself; register plain `anvil mcp` with your own agent")
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.CloseWrite()
	}()
	if _, err = io.Copy(out, conn); ctx.Err() != nil {
		err = nil
	}
	return err
}
