package crash

import (
	"regexp"
	"strings"
)

// Lines that close a report. Text writes the second in place of the first.
const (
	summaryMark    = "SUMMARY: "
	incompleteMark = "INCOMPLETE: "
)

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// Parse returns the reports in a log, in order, in time linear in its length.
func Parse(log []byte) []Report {
	text := strings.ReplaceAll(colour.ReplaceAllString(string(log), ""), "\r", "")
	p := parser{text: text, repeatBudget: 1<<14 + len(text)/8}
	for line := range strings.Lines(text) {
		p.start, p.end = p.end, p.end+len(line)
		p.read(strings.TrimSuffix(line, "\n"))
	}
	p.finish()
	return p.reports
}

type parser struct {
	text         string
	start, end   int // of the line being read
	reports      []Report
	open         *draft
	leaks        leakList
	repeatBudget int // frames that elided stacks may still expand to
}

// A draft is a report whose last line has not been seen.
type draft struct {
	Report
	stackReader
	regionReader
	preamble   string // a heading that it shares with other reports
	start, end int
	awaiting   bool // libc has spoken, and the stack will come with the signal
	summarised bool
}

func (p *parser) read(line string) {
	if p.begin(line) || p.open == nil {
		return
	}
	d := p.open
	if d.summarised {
		p.readTrailer(line)
		return
	}
	if why, ok := strings.CutPrefix(line, incompleteMark); ok {
		d.Truncated, d.end = why, p.end
		p.finish()
		return
	}
	if d.awaiting {
		if strings.HasPrefix(line, "  what():") {
			d.end = p.end
		}
		return
	}
	if _, summary, ok := strings.Cut(line, summaryMark); ok && d.summarise(summary) {
		d.end = p.end
		return
	}
	inStack := d.readStack(line, &p.repeatBudget)
	if !inStack {
		d.readAccess(line)
		d.readRegion(line)
	}
	if inStack || !d.endsWithStack() || strings.Contains(line, ": note: ") {
		d.end = p.end
	}
	if d.Kind == Leak && d.closed {
		p.finish()
	}
}

// begin opens a report if line is the first of one.
func (p *parser) begin(line string) bool {
	if p.leaks.readHeading(line) {
		p.finish()
		return true
	}
	d := &draft{start: p.start, end: p.end}
	if !d.begin(line) && !p.leaks.begin(d, line) {
		return false
	}
	if said := p.open; said != nil && said.awaiting && (d.Kind == Abort || d.Kind == DeadlySignal) && !d.awaiting {
		d.Tool, d.Kind, d.Message, d.start = said.Tool, said.Kind, said.Message, said.start
	} else {
		p.finish()
	}
	p.open = d
	return true
}

func (d *draft) begin(line string) bool {
	return d.beginSanitizer(line) || d.beginFuzzer(line) || d.beginCheck(line) || d.beginLibc(line)
}

// endsWithStack is true of reports that need no summary: gcc prints none
// for a UBSan check, and leaks share one.
func (d *draft) endsWithStack() bool { return !d.Fatal || d.Kind == Leak }

// readTrailer keeps the shadow dump with its report, and stops at anything else.
func (p *parser) readTrailer(line string) {
	if !p.open.Fatal || !trailer.MatchString(line) {
		p.finish()
		return
	}
	p.open.end = p.end
}

var trailer = regexp.MustCompile(`^(?:Shadow byte|(?:  |=>)0x[0-9a-f]+:|  [A-Z][\w ]+: +[0-9a-f]{2}\b|==\d+==(?:ABORTING|HINT))`)

func (p *parser) finish() {
	d := p.open
	if d == nil {
		return
	}
	p.open = nil
	d.Raw = d.preamble + p.text[d.start:d.end]
	if d.Truncated == "" {
		d.Truncated = d.shortfall(d.end == len(p.text))
	}
	if len(d.stacks[faultStack]) > 0 {
		d.Stack = d.stacks[faultStack]
	}
	d.Freed, d.Allocated = d.stacks[freedStack], d.stacks[allocatedStack]
	if d.Kind == Leak {
		d.Allocated = d.Stack
	}
	d.settleRegion()
	d.refine()
	p.reports = append(p.reports, d.Report)
}

// shortfall says what is missing, where more of the log could change the key.
func (d *draft) shortfall(endsLog bool) string {
	switch {
	case d.gap:
		return "frames are missing from the stack"
	case len(d.stacks[faultStack]) == 0 && (d.awaiting || !d.Fatal):
		return "the report has no stack"
	case d.summarised:
		return ""
	case !d.endsWithStack(), d.Kind == UndefinedBehavior && endsLog:
		return "the report stops before its summary"
	case !d.closed:
		return "the report stops inside its stack"
	}
	return ""
}
