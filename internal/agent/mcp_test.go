package agent

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"anvil/internal/failure"
)

type oneTool func(ctx context.Context, args string) (string, bool)

func (oneTool) Tools() []Tool {
	return []Tool{{Name: "look", Description: "Look.", Schema: []byte(`{"type":"object"}`), ReadOnly: true}}
}

func (f oneTool) Call(ctx context.Context, _ string, args json.RawMessage) (string, bool) {
	return f(ctx, string(args))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestServeThroughBridge(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener := must(net.Listen("unix", socket))
	defer listener.Close()
	ended := make(chan error)
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		ended <- Serve(t.Context(), oneTool(func(_ context.Context, args string) (string, bool) { return args, args == "{}" }), "how to", conn, conn)
	}()
	near, far := net.Pipe()
	go func() { ended <- Bridge(t.Context(), socket, far, far) }()

	client := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: near, Writer: near}, nil))
	tools := must(client.ListTools(t.Context(), nil)).Tools
	if len(tools) != 1 || tools[0].Name != "look" || !tools[0].Annotations.ReadOnlyHint || client.InitializeResult().Instructions != "how to" {
		t.Errorf("offered %+v with %+v", tools, client.InitializeResult())
	}
	for want, args := range map[string]any{`{"a":1}`: map[string]int{"a": 1}, `{}`: nil} {
		got := must(client.CallTool(t.Context(), &mcp.CallToolParams{Name: "look", Arguments: args}))
		if text := got.Content[0].(*mcp.TextContent).Text; text != want || got.IsError != (args == nil) {
			t.Errorf("got %q, failed: %v; want %q", text, got.IsError, want)
		}
	}
	_ = client.Close()
	for range 2 {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

const oneCall = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"look"}}
`

func TestServeAnswersAllThatWasPipedIn(t *testing.T) {
	var out strings.Builder
	err := Serve(t.Context(), oneTool(func(context.Context, string) (string, bool) {
		time.Sleep(50 * time.Millisecond)
		return "the answer", false
	}), "", strings.NewReader(oneCall), &out)
	if err != nil || !strings.Contains(out.String(), "the answer") {
		t.Errorf("got %v and %q", err, out.String())
	}
}

func TestServeCancelsACallAndWaitsForIt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	open, _ := io.Pipe()
	defer open.Close()
	returned := false
	err := Serve(ctx, oneTool(func(ctx context.Context, _ string) (string, bool) {
		cancel()
		<-ctx.Done()
		time.Sleep(50 * time.Millisecond)
		returned = true
		return "", false
	}), "", io.MultiReader(strings.NewReader(oneCall), open), io.Discard)
	if err != nil || !returned {
		t.Errorf("got %v; the call had returned: %v", err, returned)
	}
}

func TestBridgeToNothing(t *testing.T) {
	err := Bridge(t.Context(), filepath.Join(t.TempDir(), "s"), strings.NewReader(""), io.Discard)
	if failure.HintOf(err) == "" {
		t.Errorf("got %v", err)
	}
}
