package triage_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"anvil/internal/anviltest"
	"anvil/internal/toolchain"
)

// BenchmarkTriage times all of a triage, from reading the folder to signed findings, with the
// library already compiled. The loop beside it is timed on a sample of the inputs and scaled.
func BenchmarkTriage(b *testing.B) {
	const inputs, sample, bugs = 1000, 60, 3
	r, files := rand.New(rand.NewPCG(3, 4)), map[string]string{}
	for i := range inputs {
		filler := make([]byte, 20+r.IntN(200))
		for k := range filler {
			filler[k] = byte(r.Uint32())
		}
		fault := [bugs]string{name, title, card('S', "\x00\x10")}[i%bugs]
		files["crash-"+strconv.Itoa(i)] = card('p', string(filler)) + fault + card('p', strconv.Itoa(i))
	}
	dir, program := anviltest.Write(b, b.TempDir(), files), filepath.Join(b.TempDir(), "fuzzer")
	if out, err := exec.Command("clang", "-g", "-O1", "-fsanitize=address,fuzzer", "-Itestdata/deck", "testdata/fuzz.c", "testdata/deck/deck.c", "-o", program).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	var loop time.Duration
	replayHalf := func() {
		started := time.Now()
		for range sample / 2 {
			out, _ := exec.Command(program, fmt.Sprintf("%s/crash-%d", dir, r.IntN(inputs))).CombinedOutput()
			if !bytes.Contains(out, []byte("deck.c:")) {
				b.Fatalf("the report is not symbolised:\n%s", out)
			}
		}
		loop += time.Since(started) * inputs / sample
	}
	for b.Loop() {
		b.StopTimer()
		d := newDeck(b, "fuzz.c")
		for _, flavour := range []toolchain.Flavour{toolchain.Release, toolchain.Debug, toolchain.Plain} {
			_, err := d.build.Library(b.Context(), flavour)
			anviltest.Must(b, err)
		}
		replayHalf() // half before and half after, so that a change of load falls on both
		b.StartTimer()
		report := d.triage(b, dir)
		b.StopTimer()
		if len(report.Bugs) != bugs || len(d.findings(b)) != bugs {
			b.Fatalf("%d bugs, want %d", len(report.Bugs), bugs)
		}
		replayHalf()
		b.StartTimer()
	}
	b.ReportMetric(loop.Seconds()/float64(b.N), "loop-s")
	b.ReportMetric(b.Elapsed().Seconds()/loop.Seconds(), "ratio")
}
