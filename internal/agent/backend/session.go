package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"anvil/internal/agent"
)

const (
	pollEvery   = 20 * time.Millisecond
	bridgeGrace = 5 * time.Second // for a CLI to reconnect, or to finish exiting
	reportGrace = 15 * time.Minute
)

// session is one job on a CLI. The CLI cannot ask the model again until our tool has answered,
// so holding that answer back is what keeps caps and pauses.
type session struct {
	*job
	*stage
	harness
	program  string
	listener net.Listener
	hangUp   context.CancelFunc
	serving  sync.WaitGroup
	calling  sync.Mutex // one call at a time, even across connections

	state    sync.Mutex // guards the harness and the rest
	inFlight bool       // a request is out, and its cost is not known yet
	reports  int
	calls    int
	result   error // why the CLI's turn is over
	bridges  int
	lostAt   time.Time // when the last bridge closed
}

func (c *cli) begin(ctx context.Context, j *job) (conversation, error) {
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	dir, listener, err := c.listen()
	if err != nil {
		return nil, err
	}
	s := &session{job: j, program: program, listener: listener}
	if s.stage, err = newStage(dir); err != nil {
		return nil, errors.Join(err, listener.Close(), os.RemoveAll(dir))
	}
	ctx, s.hangUp = context.WithCancel(ctx)
	if s.harness, err = c.attach(s); err != nil {
		s.close()
		return nil, err
	}
	s.serving.Go(func() { s.accept(ctx) })
	return s, nil
}

func (s *session) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.locked(func() { s.bridges++ })
		s.serving.Go(func() {
			defer conn.Close()
			_ = agent.Serve(ctx, sessionTools{s}, "", conn, conn)
			s.locked(func() { s.bridges, s.lostAt = s.bridges-1, time.Now() })
		})
	}
}

func (s *session) locked(do func()) {
	s.state.Lock()
	defer s.state.Unlock()
	do()
}

// advance lasts until the CLI hands back control. After a fault, the same conversation goes on.
func (s *session) advance(ctx context.Context) (err error) {
	s.locked(func() {
		text := goOn
		if s.stdout == nil {
			text = s.Prompt
		}
		s.result, s.lostAt = nil, time.Time{}
		err = s.say(text)
	})
	if err != nil {
		return s.blocked("%s did not start: %v", s.program, err)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return stopped(ctx)
		case <-time.After(pollEvery):
			s.locked(func() { err = s.check() })
		}
	}
	return err
}

func (s *session) check() error {
	exited := false
	select {
	case <-s.exited:
		exited = true
	default:
	}
	s.poll()
	switch {
	case s.result != nil:
		return s.result
	case exited && s.reports == 0 && !s.inFlight && !s.answered.Load():
		return s.blocked("%s stopped before it asked the model anything: %s", s.program, s.exitWords()).Hint("run `anvil doctor`, and try the program by itself")
	case exited:
		return end(agent.Failed, s.Backend+" stopped: "+s.exitWords())
	case s.bridges == 0 && !s.lostAt.IsZero() && time.Since(s.lostAt) > bridgeGrace:
		return s.deadBridge(s.Self, "the connection closed")
	case s.inFlight:
		// The CLI asked again without waiting for a tool of ours.
		return s.overrun()
	}
	return nil
}

func (s *session) close() {
	s.locked(func() {
		s.kill()
		if s.stdout != nil {
			s.poll()
		}
		s.dropRequest()
	})
	s.hangUp()
	_ = s.listener.Close()
	s.serving.Wait()
	s.remove()
	if s.calls > 0 && s.reports == 0 {
		s.Account.SetUnreported(true)
	}
}

// finish keeps the first reason.
func (s *session) finish(why error) {
	if s.result == nil {
		s.result = why
	}
}

func (s *session) report(p price, u usage) {
	s.inFlight, s.reports = false, s.reports+1
	s.replied(p, u)
}

func (s *session) dropRequest() {
	if s.inFlight {
		s.inFlight = false
		s.lost()
	}
}

// completed takes the end of a turn that went well, unless the CLI has stopped saying what it spends.
func (s *session) completed() {
	if s.reports == 0 {
		s.finish(s.unmetered())
	}
	s.finish(end(agent.Finished, ""))
}

func (s *session) unmetered() error {
	s.Account.SetUnreported(true)
	return s.blocked("%s does not report its usage in a form that anvil knows, so no cap can be kept", s.program).Hint("use a version that docs/backends.md names")
}

// sessionTools is the toolbox as the CLI sees it.
type sessionTools struct{ *session }

func (t sessionTools) Tools() []agent.Tool { return t.tools }

func (t sessionTools) Call(ctx context.Context, name string, args json.RawMessage) (text string, failed bool) {
	t.calling.Lock()
	defer t.calling.Unlock()
	err := t.awaitReport(ctx)
	if err == nil {
		text, failed = t.call(ctx, name, args)
		err = t.gate(ctx)
	}
	if err != nil {
		// A call that the CLI itself gave up on does not end the job.
		if ctx.Err() == nil {
			t.locked(func() { t.finish(err) })
		}
		<-ctx.Done()
		return "The job is over.", true
	}
	return text, failed
}

// awaitReport waits for the end of the reply that made a call. CLIs start on a call
// while the reply is still streaming, before its cost, or a refusal, is known.
func (s *session) awaitReport(ctx context.Context) (err error) {
	s.locked(func() { s.calls++ })
	for start, known := time.Now(), false; ; time.Sleep(pollEvery) {
		s.locked(func() {
			s.poll()
			known, err = s.reports > 0 && !s.inFlight, cmp.Or(s.result, ctx.Err())
			if !known && err == nil && time.Since(start) > reportGrace {
				err = s.unmetered()
			}
		})
		if known || err != nil {
			return err
		}
	}
}
