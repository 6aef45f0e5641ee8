package crash

import (
	"fmt"
	"strings"
)

// Text is the report as a receipt stores it: Raw with the frames as they are
// now, without the shadow dump, and with repeated frames folded. Parsing it
// gives the same stacks, so it keys the same whichever frames count as own.
func (r Report) Text() string {
	stacks := [otherStack][]Frame{faultStack: r.Stack, freedStack: r.Freed, allocatedStack: r.Allocated}
	if r.Region != nil && r.Region.Storage == "stack" {
		stacks[ownerStack] = []Frame{r.Region.Owner}
	}
	var b strings.Builder
	var c cursor
	// gcc's UBSan and a single leak have no summary to show that they are whole.
	closing := fmt.Sprintf("%sanvil: %s (%s)", summaryMark, r.Kind, r.Tool)
	for line := range strings.Lines(r.Raw) {
		line = strings.TrimSuffix(line, "\n")
		if new(draft).begin(line) || r.Kind == Leak && leakLine.MatchString(line) {
			// As in Parse, an opening line is nothing else, whatever it quotes.
			b.WriteString(line + "\n")
			c = cursor{}
			continue
		}
		if strings.HasPrefix(line, incompleteMark) {
			break
		}
		if _, summary, ok := strings.Cut(line, summaryMark); ok && summaryLine.MatchString(summary) {
			closing = strings.TrimSpace(summaryMark + summary)
			break
		}
		_, number, isFrame := parseFrame(line)
		isRepeat := repeatLine.MatchString(line)
		if !isFrame && !isRepeat {
			c.heading(line)
		}
		first := isFrame && c.frame(number)
		switch {
		case !isFrame && !isRepeat, c.role == otherStack:
			b.WriteString(line + "\n")
		case first:
			writeStack(&b, stacks[c.role])
		}
	}
	if r.Truncated != "" {
		// No blank line before the mark: one would close a leak as whole.
		return strings.TrimRight(b.String(), "\n") + "\n" + incompleteMark + r.Truncated + "\n"
	}
	return b.String() + closing + "\n"
}

const (
	shortStack   = 32  // no longer than this, a stack is written in full
	shortestFold = 4   // frames
	furthestFold = 256 // frames between a run and its copy
)

// writeStack folds each run of frames that copies an earlier run. Dropping
// frames instead could change a recursion's key.
func writeStack(b *strings.Builder, stack []Frame) {
	for i := 0; i < len(stack); {
		from, length := 0, 0
		for j := max(0, i-furthestFold); j < i && len(stack) > shortStack; j++ {
			n := 0
			for i+n < len(stack) && stack[j+n] == stack[i+n] {
				n++
			}
			if n > length {
				from, length = j, n
			}
		}
		if length >= shortestFold {
			fmt.Fprintf(b, repeatFormat, i, i+length-1, from)
			i += length
		} else {
			fmt.Fprintf(b, "    #%d %s\n", i, stack[i])
			i++
		}
	}
}
