package sitting

import (
	"fmt"
	"slices"
	"strings"
)

// Ranges is a set of line numbers, as sorted spans that do not touch. Both ends are included.
type Ranges [][2]int

// Add returns the set with first to last in it.
func (r Ranges) Add(first, last int) Ranges {
	if first > last {
		return r
	}
	var out Ranges
	for _, span := range r {
		if span[1]+1 < first || span[0]-1 > last {
			out = append(out, span)
		} else {
			first, last = min(first, span[0]), max(last, span[1])
		}
	}
	out = append(out, [2]int{first, last})
	slices.SortFunc(out, func(a, b [2]int) int { return a[0] - b[0] })
	return out
}

// Count is the number of lines in the set.
func (r Ranges) Count() (n int) {
	for _, span := range r {
		n += span[1] - span[0] + 1
	}
	return n
}

// Missing returns the lines from 1 to last that are not in the set.
func (r Ranges) Missing(last int) (gaps Ranges) {
	next := 1
	for _, span := range r {
		gaps, next = gaps.Add(next, min(span[0]-1, last)), span[1]+1
	}
	return gaps.Add(next, last)
}

func (r Ranges) String() string {
	parts := make([]string, len(r))
	for i, span := range r {
		parts[i] = fmt.Sprintf("%d-%d", span[0], span[1])
	}
	return strings.Join(parts, ",")
}

// With returns the set joined with one in its written form.
func (r Ranges) With(text string) Ranges {
	for part := range strings.SplitSeq(text, ",") {
		var first, last int
		if n, _ := fmt.Sscanf(part, "%d-%d", &first, &last); n == 2 {
			r = r.Add(max(first, 1), last)
		}
	}
	return r
}
