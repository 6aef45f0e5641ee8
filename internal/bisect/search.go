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

// boundary finds where a line of commits changes from old to new. The first is known to be old
// and the last new. It returns the last old index and the first new one; any between them could
// not be tested.
func boundary(n int, test func(i int) (isNew, tested bool, err error)) (lastOld, firstNew int, err error) {
	lastOld, firstNew = 0, n-1
	var skipped []int
	for {
		i := widestGap(lastOld, firstNew, skipped)
		if i < 0 {
			return lastOld, firstNew, nil
		}
		switch isNew, tested, err := test(i); {
		case err != nil:
			return 0, 0, err
		case !tested:
			skipped = append(skipped, i)
		case isNew:
			firstNew = i
		default:
			lastOld = i
		}
	}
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
		} else if len(marks) > mostSkips {
			width = 0
		}
		if width > widest {
			best, widest = (marks[k]+marks[k-1])/2, width
		}
	}
	return best
}

// mostSkips is how many untestable commits in one stretch end the search inside it.
const mostSkips = 14
