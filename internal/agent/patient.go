package agent

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Long enough for requests that were piped in, and short enough that a
// client which died in the middle of a long call does not keep its target locked.
const patience = 3 * time.Second

// patient holds back the end of the input while answers are owed. The SDK would drop them.
type patient struct {
	mcp.Transport
	mcp.Connection
	cancelled <-chan struct{}
	owed      atomic.Int64
}

func (p *patient) Connect(ctx context.Context) (conn mcp.Connection, err error) {
	p.Connection, err = p.Transport.Connect(ctx)
	return p, err
}

func (p *patient) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := p.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		p.owed.Add(1)
	}
	for start := time.Now(); errors.Is(err, io.EOF) && p.owed.Load() > 0 && time.Since(start) < patience; {
		select {
		case <-p.cancelled:
			return nil, err
		case <-time.After(5 * time.Millisecond):
		}
	}
	return message, err
}

func (p *patient) Write(ctx context.Context, message jsonrpc.Message) error {
	if _, ok := message.(*jsonrpc.Response); ok {
		defer p.owed.Add(-1)
	}
	return p.Connection.Write(ctx, message)
}
