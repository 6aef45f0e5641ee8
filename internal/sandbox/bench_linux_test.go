package sandbox

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"
)

func BenchmarkShortCommand(b *testing.B) {
	out := writable(b)
	for b.Loop() {
		run(b, Command{Args: []string{"true"}, Mounts: []Mount{out}})
	}
}

// BenchmarkWatch reports anvil's own share of a core while a command sits beside a large corpus.
func BenchmarkWatch(b *testing.B) {
	corpus := writable(b)
	for i := range 100_000 {
		check(os.WriteFile(fmt.Sprint(corpus.Host, "/", i), nil, 0o644))
	}
	cpu := func() time.Duration {
		var use syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &use))
		return time.Duration(use.Utime.Nano() + use.Stime.Nano())
	}
	before := cpu()
	for b.Loop() {
		run(b, Command{Args: sh("sleep 64 & sleep 64"), Mounts: []Mount{corpus}})
	}
	b.ReportMetric(100*float64(cpu()-before)/float64(b.Elapsed()), "%core")
}
