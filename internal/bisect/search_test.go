package bisect

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestEdgeAgainstAnOracle(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for round := range 5000 {
		n := 1 + r.IntN(1<<r.IntN(14))
		firstClean := 1 + r.IntN(n) // n means that none is
		broken := make([]bool, n)
		stretches := r.IntN(4)
		for range stretches {
			start := []int{r.IntN(n), firstClean - r.IntN(4)}[r.IntN(2)]
			for i, end := max(start, 1), min(start+1<<r.IntN(8), n); i < end; i++ {
				broken[i] = true
			}
		}
		asked := map[int]bool{}
		probes := [][]int{strides(n), {n - 1}}[r.IntN(2)]
		faulty, clean := edge(n, probes, func(i int) Answer {
			if asked[i] || i == 0 {
				t.Fatalf("round %d: %d was asked again", round, i)
			}
			switch asked[i] = true; {
			case broken[i]:
				return Untestable
			case i < firstClean:
				return Faulty
			}
			return Clean
		})
		if faulty >= firstClean || clean < firstClean || broken[faulty] || clean < n && broken[clean] {
			t.Fatalf("round %d: the edge at %d of %d was put between %d and %d", round, firstClean, n, faulty, clean)
		}
		for i := faulty + 1; i < clean; i++ {
			// Only a long run of broken commits may hide ones that build.
			if beside := i == faulty+1 || i == clean-1; !broken[i] && (beside || len(asked) < mostSkips-1) {
				t.Fatalf("round %d: %d, between %d and %d, was never tested", round, i, faulty, clean)
			}
		}
		most := len(probes) + bits.Len(uint(n))
		if stretches > 0 {
			most += mostSkips + 2 + (1+stretches)*bits.Len(uint(n))
		}
		if len(asked) > most {
			t.Fatalf("round %d: %d steps for %d commits, want at most %d", round, len(asked), n, most)
		}
	}
}
