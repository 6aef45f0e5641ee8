package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

const (
	window      = 20 // calls that are looked back over for repeats
	warnAt      = 3  // repeats within the window
	mostRepeats = 5
	mostIdle    = 15 // calls in a row that failed or told the model nothing new
)

// Progress notices a model that is getting nowhere. The zero value is ready for use.
type Progress struct {
	calls [][sha256.Size]byte
	idle  int
}

// Observe takes each call with its result. It returns a warning for the model once
// a call starts to repeat, and says what looped once the job should be cut off.
func (p *Progress) Observe(name string, args json.RawMessage, result string, failed bool) (warning, loop string) {
	// Neither spacing nor the order of keys makes a call new.
	var value any
	if json.Unmarshal(args, &value) == nil {
		args, _ = json.Marshal(value)
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", name, args, result))
	repeats, known := 1, false
	for i, earlier := range p.calls {
		if earlier == id {
			known = true
			if len(p.calls)-i < window {
				repeats++
			}
		}
	}
	p.calls = append(p.calls, id)
	if p.idle++; !known && !failed {
		p.idle = 0
	}
	switch {
	case repeats >= mostRepeats:
		return "", fmt.Sprintf("%s was called %d times with the same arguments and result", name, repeats)
	case p.idle >= mostIdle:
		return "", fmt.Sprintf("%d calls in a row failed or returned nothing new; the last was to %s", p.idle, name)
	case repeats >= warnAt:
		return fmt.Sprintf("\n\n[You have made this call %d times with this result. Do something else, or the job will be cut off.]", repeats), ""
	}
	return "", ""
}
