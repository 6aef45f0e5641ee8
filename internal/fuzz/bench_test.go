package fuzz_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"anvil/internal/anviltest"
	"anvil/internal/fuzz"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
)

// The work does not depend on the input, so the two fuzzers' rates differ only by what is around them.
const steadyLibrary = `#include <stdlib.h>
#include "sum.h"
unsigned sum_parse(const unsigned char *data, size_t size) {
  unsigned *table = malloc(64 * sizeof *table), total = size ? data[0] : 0;
  for (int i = 0; i < 64; i++) table[i] = total = total * 31 + i;
  total = table[total & 63];
  free(table);
  return total;
}
`

const steadyDriver = `#include "sum.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { sum_parse(data, size); return 0; }
`

// BenchmarkFuzzRate sets anvil's executions a second, over its whole wall-clock time, beside
// those of the same code built with plain clang and run bare. They take turns.
func BenchmarkFuzzRate(b *testing.B) {
	const turn, turns = 10 * time.Second, 3
	dir := anviltest.Write(b, b.TempDir(), map[string]string{"sum.c": steadyLibrary, "sum.h": "#include <stddef.h>\nunsigned sum_parse(const unsigned char *data, size_t size);\n"})
	w := anviltest.Workspace(b)
	anviltest.Target(b, w, "sum", dir)
	tc := anviltest.Checker(b, w).TC
	built, err := targets.Build(b.Context(), w, tc, "sum", "")
	anviltest.Must(b, err)
	library, err := built.Build.Library(b.Context(), toolchain.Release)
	anviltest.Must(b, err)
	job := fuzz.Job{Corpus: fuzz.Corpus(b.TempDir()), For: turn}
	job.Program, err = library.Fuzzer(b.Context(), toolchain.Driver{Name: "driver.c", Source: []byte(steadyDriver)})
	anviltest.Must(b, err)
	anviltest.Write(b, dir, map[string]string{"driver.c": steadyDriver})
	bare := filepath.Join(dir, "bare")
	anviltest.Must(b, exec.Command("clang", "-O2", "-g", "-fsanitize=fuzzer,address,undefined", filepath.Join(dir, "sum.c"), filepath.Join(dir, "driver.c"), "-o", bare).Run())
	var ours, theirs float64
	for b.Loop() {
		for range turns {
			y, err := fuzz.Run(b.Context(), tc, job)
			anviltest.Must(b, err)
			ours += float64(y.Executions) / y.Took.Seconds()
			cmd, started := exec.Command(bare, "-max_total_time=10", "-print_final_stats=1", b.TempDir()), time.Now()
			cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
			out, err := cmd.CombinedOutput()
			anviltest.Must(b, err)
			runs, _ := strconv.ParseFloat(string(regexp.MustCompile(`executed_units: (\d+)`).FindSubmatch(out)[1]), 64)
			theirs += runs / time.Since(started).Seconds()
		}
	}
	b.ReportMetric(ours/theirs, "×bare-rate")
	b.ReportMetric(ours/turns/float64(b.N), "execs/s")
}
