package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"anvil/internal/prose"
)

// quietStatus is how often a log that is not a terminal hears how things stand.
const quietStatus = time.Minute

// progress writes notes to stderr and, on a terminal, keeps a status line under them.
type progress struct {
	mu     sync.Mutex
	out    io.Writer
	status string
	until  time.Time
	logged time.Time
	timer  *time.Timer
}

func newProgress(out io.Writer) *progress { return &progress{out: out, logged: time.Now()} }

// Note prints a line that stays.
func (p *progress) Note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	fmt.Fprintln(p.out, prose.Text(fmt.Sprintf(format, args...)))
	p.draw()
}

// Status replaces the status line.
func (p *progress) Status(until time.Time, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, terminal := widthOf(p.out); terminal {
		p.status, p.until = prose.Line(text), until
		p.draw()
	} else if time.Since(p.logged) > quietStatus {
		p.logged = time.Now()
		fmt.Fprintln(p.out, prose.Line(text))
	}
}

// Stop takes the status line away.
func (p *progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.status = ""
}

func (p *progress) erase() {
	if p.status != "" {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

func (p *progress) draw() {
	if p.status == "" {
		return
	}
	width, _ := widthOf(p.out)
	line := fmt.Sprintf("[%s left] %s", max(time.Until(p.until), 0).Round(time.Second), p.status)
	fmt.Fprint(p.out, "\r\x1b[K", prose.Clip(line, width-1))
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer = time.AfterFunc(time.Second, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.draw()
	})
}
