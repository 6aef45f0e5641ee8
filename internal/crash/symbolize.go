package crash

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"anvil/internal/failure"
)

// A Symbolizer names the code at an offset in a module, inlined frames innermost first.
type Symbolizer interface {
	Symbolize(module string, offset uint64) ([]Frame, error)
}

// Symbolize fills in every frame that has only a module and an offset, and
// expands inlined calls. On an error the report is left as it was.
//
// Offsets are passed on as printed: the sanitizers have already stepped back
// from each return address into its call.
func (r *Report) Symbolize(s Symbolizer) error {
	next := *r
	var owner []Frame
	if r.Region != nil {
		owner = []Frame{r.Region.Owner}
	}
	for _, stack := range []*[]Frame{&next.Stack, &next.Freed, &next.Allocated, &owner} {
		var named []Frame
		for _, f := range *stack {
			frames, err := symbolizeFrame(s, f)
			if err != nil {
				return err
			}
			named = append(named, frames...)
		}
		*stack = named
	}
	if r.Region != nil {
		region := *r.Region
		region.Owner = owner[len(owner)-1] // inlined calls have no frame of their own
		next.Region = &region
	}
	next.refine()
	*r = next
	return nil
}

func symbolizeFrame(s Symbolizer, f Frame) ([]Frame, error) {
	if f.Function != "" || f.Module == "" {
		return []Frame{f}, nil
	}
	frames, err := s.Symbolize(f.Module, f.Offset)
	if err != nil || len(frames) == 0 {
		return []Frame{f}, err
	}
	frames = slices.Clone(frames)
	for i := range frames {
		frames[i].Module, frames[i].Offset = f.Module, f.Offset
	}
	return frames, nil
}

// PipeSymbolizer asks one long-lived llvm-symbolizer and remembers its
// answers, so a module must not change while it is in use. It is safe for
// concurrent use.
type PipeSymbolizer struct {
	mu     sync.Mutex
	in     io.Writer
	out    *bufio.Reader
	known  map[Frame][]Frame
	broken error // after one lost answer, later ones could belong to other questions
}

// NewSymbolizer talks to a running `llvm-symbolizer --output-style=JSON --inlines`.
func NewSymbolizer(stdin io.Writer, stdout io.Reader) *PipeSymbolizer {
	return &PipeSymbolizer{in: stdin, out: bufio.NewReader(stdout), known: map[Frame][]Frame{}}
}

// Symbolize gives one frame with no function if the module cannot be read.
func (p *PipeSymbolizer) Symbolize(module string, offset uint64) ([]Frame, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := Frame{Module: module, Offset: offset}
	if frames, ok := p.known[at]; ok {
		return slices.Clone(frames), nil
	}
	if p.broken != nil {
		return nil, p.broken
	}
	frames, err := p.ask(at)
	if err != nil {
		p.broken = failure.Blocked("llvm-symbolizer stopped answering: %w", err).Hint("run anvil doctor")
		return nil, p.broken
	}
	if len(frames) == 0 {
		frames = []Frame{at}
	}
	p.known[at] = frames
	return slices.Clone(frames), nil
}

// longestQuestion is under the 1,024 bytes that llvm-symbolizer reads at a
// time. It would answer a longer line twice.
const longestQuestion = 1000

func (p *PipeSymbolizer) ask(at Frame) ([]Frame, error) {
	quote := `"`
	if strings.Contains(at.Module, quote) {
		quote = `'`
	}
	question := fmt.Sprintf("CODE %s %#x\n", quote+at.Module+quote, at.Offset)
	if strings.ContainsAny(at.Module, quote+"\x00\r\n") || len(question) > longestQuestion {
		return nil, nil // the protocol has no escapes
	}
	if _, err := io.WriteString(p.in, question); err != nil {
		return nil, err
	}
	line, err := p.out.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var answer struct {
		Symbol []struct {
			FunctionName, FileName string
			Line, Column           int
		}
	}
	if err := json.Unmarshal(line, &answer); err != nil {
		return nil, err
	}
	var frames []Frame
	for _, s := range answer.Symbol {
		f := at
		f.Function, f.Line, f.Column = s.FunctionName, s.Line, s.Column
		f.setFile(s.FileName)
		frames = append(frames, f)
	}
	return frames, nil
}
