package history

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// BenchmarkCommit records one new finding and one edit in a target, taking turns with
// git on a twin repository. Both trees have 10,000 files. Only anvil syncs to disk.
func BenchmarkCommit(b *testing.B) {
	for _, targets := range []int{10, 100} {
		b.Run(fmt.Sprint("files-in-target=", 10000/targets), func(b *testing.B) {
			ours, theirs := benchCheckout(b, targets), benchCheckout(b, targets)
			paths := []string{"data/targets/t0.md", "data/findings/t0"}
			var anvil, git time.Duration
			round := 0
			for b.Loop() {
				round++
				for _, c := range []checkout{ours, theirs} {
					text := fmt.Sprintln("round", round)
					c.write(paths[0], text, fmt.Sprintf("%s/new%d.md", paths[1], round), text+"finding",
						fmt.Sprintf("%s/new%d/input", paths[1], round), text+"input")
				}
				start := time.Now()
				r, err := Open(ours.root)
				check(b, err)
				checkout{b, r}.commit(paths...)
				anvil += time.Since(start)

				start = time.Now()
				theirs.git(append([]string{"add", "--"}, paths...)...)
				theirs.git(append([]string{"commit", "--quiet", "-m", "Record", "--"}, paths...)...)
				git += time.Since(start)
			}
			same(b, "tree", ours.git("rev-parse", "HEAD^{tree}"), theirs.git("rev-parse", "HEAD^{tree}"))
			b.ReportMetric(float64(anvil)/float64(round), "ns/op")
			b.ReportMetric(float64(git)/float64(round), "git-ns/op")
			b.ReportMetric(float64(anvil)/float64(git), "x-git")
		})
	}
}

func benchCheckout(b *testing.B, targets int) checkout {
	c := newCheckout(b)
	old := time.Now().Add(-time.Hour) // or git would read every file again, not trusting its time
	for i := range 10000 {
		finding := i / 5
		name := fmt.Sprintf("data/findings/t%d/f%d%s", finding%targets, finding,
			[]string{".md", "/input", "/control", "/driver.c", "/receipt.md"}[i%5])
		c.write(name, strings.Repeat(name+"\n", 50))
		check(b, os.Chtimes(c.path(name), old, old))
	}
	c.git("add", ".")
	c.git("commit", "--quiet", "-m", "Seed")
	c.git("gc", "--quiet")
	return c
}
