package source

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// packedRepo commits n small files without a work tree.
func packedRepo(b *testing.B, n int) string {
	dir := b.TempDir()
	git(b, dir, "init", "--bare")
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n")
	for i := range n {
		content := strings.Repeat(fmt.Sprintf("int v%d;\n", i), 20)
		fmt.Fprintf(&stream, "M 644 inline d%03d/f%d.c\ndata %d\n%s\n", i/100, i, len(content), content)
	}
	gitWith(b, dir, stream.String(), "fast-import", "--quiet")
	return dir
}

// BenchmarkPin alternates a cold pin with `git archive | tar x`, so that both meet the same load.
func BenchmarkPin(b *testing.B) {
	dir := packedRepo(b, 100_000)
	var pinning, extracting time.Duration
	for b.Loop() {
		start := time.Now()
		pin(b, newStore(b), dir, "")
		pinning += time.Since(start)

		cmd := exec.Command("sh", "-c", `git archive HEAD | tar x -C "$0"`, b.TempDir())
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		start = time.Now()
		ok(b, cmd.Run())
		extracting += time.Since(start)
	}
	b.ReportMetric(float64(pinning)/float64(b.N), "ns/op")
	b.ReportMetric(float64(pinning)/float64(extracting), "x-archive")
}

func BenchmarkTree(b *testing.B) {
	s, dir := newStore(b), packedRepo(b, 10_000)
	tree, _ := pin(b, s, dir, "")
	copied := b.TempDir()
	ok(b, tree.CopyTo(copied))
	for _, c := range []struct {
		name string
		run  func() error
	}{
		{"WarmOpen", func() error { _, err := s.Open(b.Context(), dir, tree.Pin); return err }},
		{"Verify", func() error { return tree.Verify(b.Context()) }},
		{"CopyTo", func() error { return tree.CopyTo(b.TempDir()) }},
		{"Restore", func() error { _, err := tree.Restore(copied); return err }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				ok(b, c.run())
			}
		})
	}
}
