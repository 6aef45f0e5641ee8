package bisect

import "slices"

// Answer is what one commit says of a fault.
type Answer int

// NoDriver means that the library builds but the driver does not, as before its entry point existed.
const (
	Untestable Answer = iota
	Faulty
	Clean
	NoDriver
)

// mostSkips is how many untestable commits in one stretch end the search inside it.
const mostSkips = 12

// edge finds where the fault ends, along n commits of which the first has it. It tries the probes
// in turn until one is clean, and then narrows. It returns the last commit seen faulty and the
// first seen clean, or n if none was; those between could not be tested.
func edge(n int, probes []int, test func(i int) Answer) (faulty, clean int) {
	clean = n
	var skipped []int
	for {
		i := widestGap(faulty, clean, skipped)
		if clean == n && len(probes) > 0 {
			i, probes = probes[0], probes[1:]
		}
		if i < 0 {
			return faulty, clean
		}
		if i <= faulty || i >= clean || slices.Contains(skipped, i) {
			continue
		}
		switch test(i) {
		case Faulty:
			faulty = i
		case Clean:
			clean = i
		default:
			skipped = append(skipped, i)
		}
	}
}

// strides returns ever longer steps away from the first of n commits, and then the last.
func strides(n int) (probes []int) {
	for i := 1; i < n-1; i *= 4 {
		probes = append(probes, i)
	}
	return append(probes, n-1)
}

// widestGap returns the middle of the longest untried stretch, or -1. Commits that do not build
// come in runs, so the two outer stretches, which can move the bounds, go before the inner ones.
func widestGap(lo, hi int, skipped []int) int {
	marks := []int{lo, hi}
	for _, i := range skipped {
		if lo < i && i < hi {
			marks = append(marks, i)
		}
	}
	slices.Sort(marks)
	best, widest := -1, 0
	for k := 1; k < len(marks); k++ {
		width := marks[k] - marks[k-1] - 1
		if outer := k == 1 || k == len(marks)-1; width > 0 && outer {
			width += hi
		} else if len(marks)-2 > mostSkips {
			width = 0
		}
		if width > widest {
			best, widest = (marks[k]+marks[k-1])/2, width
		}
	}
	return best
}
