// Package fuzz is the built-in worker: it runs libFuzzer over a target's harnesses and its own,
// shares time among them, and measures what they reach.
package fuzz

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"anvil/internal/sandbox"
	"anvil/internal/toolchain"
)

// Job is a stretch of fuzzing on one program.
type Job struct {
	Program    *toolchain.Program
	Corpus     Corpus
	Dictionary []byte
	For        time.Duration
	Leaks      bool
	// ValueProfile helps past comparisons, at the price of speed and a larger corpus.
	ValueProfile bool
	// Edges is the coverage to beat for growth to count.
	Edges int
}

// Yield is what a job did.
type Yield struct {
	Executions int64
	Edges      int
	Took       time.Duration
	Quiet      time.Duration // since coverage last grew, or all of Took
	Grew       bool
	Crashes    [][]byte
	// Stuck is set, to the fuzzer's last words, if it could not get going at all.
	Stuck string
}

// mostCrashes ends a job early: past this it is finding the same bug again and again.
const mostCrashes = 64

// Run fuzzes for the job's time, starting again after each crash.
func Run(ctx context.Context, tc *toolchain.Toolchain, job Job) (Yield, error) {
	dir, err := tc.TempDir("artifacts")
	if err != nil {
		return Yield{}, err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // the toolchain's Close removes it too
	started := time.Now()
	log := &engineLog{edges: job.Edges, grewAt: started}
	y, seen := Yield{}, map[string]bool{}
	for round, failures := 0, 0; failures < 3 && len(y.Crashes) < mostCrashes; round++ {
		left := job.For - time.Since(started)
		if left < time.Second/2 && round > 0 {
			break
		}
		artifacts := filepath.Join(dir, strconv.Itoa(round))
		res, err := job.once(ctx, tc, artifacts, left, log)
		y.Executions += log.executions
		if err != nil {
			return y, err
		}
		fresh := job.collect(artifacts, seen)
		y.Crashes = append(y.Crashes, fresh...)
		if res.OK() {
			break
		}
		// Dying before the first mutation, on nothing new, will happen again.
		if failures++; log.inited || len(fresh) > 0 {
			failures = 0
		} else if failures == 3 {
			y.Stuck = strings.TrimSpace(log.last + " " + fmt.Sprint(res.Stopped))
		}
	}
	y.Edges, y.Grew, y.Took, y.Quiet = log.edges, log.edges > job.Edges, time.Since(started), time.Since(log.grewAt)
	return y, nil
}

// Args is the libFuzzer command for a job.
func (job Job) Args(left time.Duration) []string {
	args := []string{
		toolchain.ProgramPath, "-artifact_prefix=/artifacts/", "-print_final_stats=1", "-close_fd_mask=3",
		fmt.Sprintf("-max_total_time=%d", max(int(left.Round(time.Second).Seconds()), 1)),
		fmt.Sprintf("-timeout=%d", int(toolchain.InputTime.Seconds())), fmt.Sprintf("-rss_limit_mb=%d", toolchain.InputMemoryMB), "-malloc_limit_mb=2048",
	}
	if !job.Leaks {
		args = append(args, "-detect_leaks=0")
	}
	if job.ValueProfile {
		args = append(args, "-use_value_profile=1")
	}
	if len(job.Dictionary) > 0 {
		args = append(args, "-dict=/artifacts/.dict")
	}
	return append(args, "/corpus")
}

func (job Job) once(ctx context.Context, tc *toolchain.Toolchain, artifacts string, left time.Duration, log *engineLog) (sandbox.Result, error) {
	log.executions, log.inited = 0, false
	if err := os.Mkdir(artifacts, 0o700); err != nil {
		return sandbox.Result{}, err
	}
	if err := os.WriteFile(filepath.Join(artifacts, ".dict"), job.Dictionary, 0o600); err != nil {
		return sandbox.Result{}, err
	}
	return tc.Box.Run(ctx, sandbox.Command{
		Args: job.Args(left), Env: toolchain.SanitizerOptions(job.Leaks), Stdout: log, Stderr: log,
		Mounts: []sandbox.Mount{job.Program.Mount(), {Host: string(job.Corpus), At: "/corpus", Writable: true}, {Host: artifacts, At: "/artifacts", Writable: true}},
		// libFuzzer reads its whole corpus before it looks at the clock.
		Limits: sandbox.Limits{Time: 2*left + 2*time.Minute},
	})
}

// collect reads the inputs that a round saved. One that came from the corpus is taken out of it,
// or it would stop every later round.
func (job Job) collect(artifacts string, seen map[string]bool) (fresh [][]byte) {
	entries, _ := os.ReadDir(artifacts)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") || strings.HasPrefix(e.Name(), "slow-unit") {
			continue
		}
		input, err := sandbox.ReadFile(artifacts, e.Name(), toolchain.MaxInputSize)
		if err != nil {
			continue
		}
		if !strings.HasPrefix(e.Name(), "undefined-") {
			job.Corpus.remove(input)
		}
		if name := nameOf(input); !seen[name] {
			seen[name], fresh = true, append(fresh, input)
		}
	}
	return fresh
}

// engineLog follows libFuzzer's status lines. They steer time only; no verdict rests on them.
type engineLog struct {
	partial    []byte
	executions int64
	edges      int
	grewAt     time.Time
	inited     bool
	last       string
}

var (
	statusLine = regexp.MustCompile(`^#(\d+)\s+(\w+)\s+(?:cov: (\d+))?`)
	finalLine  = regexp.MustCompile(`^stat::number_of_executed_units: (\d+)`)
)

func (l *engineLog) Write(p []byte) (int, error) {
	l.partial = append(l.partial, p...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			l.partial = l.partial[:min(len(l.partial), 4096)]
			return len(p), nil
		}
		l.read(line)
		l.partial = rest
	}
}

func (l *engineLog) read(line []byte) {
	if m := statusLine.FindSubmatch(line); m != nil {
		l.executions, _ = strconv.ParseInt(string(m[1]), 10, 64)
		l.inited = l.inited || string(m[2]) == "INITED"
		if edges, _ := strconv.Atoi(string(m[3])); edges > l.edges {
			l.edges, l.grewAt = edges, time.Now()
		}
	} else if m := finalLine.FindSubmatch(line); m != nil {
		l.executions, _ = strconv.ParseInt(string(m[1]), 10, 64)
	} else if bytes.Contains(line, []byte("ERROR")) || bytes.Contains(line, []byte("error")) {
		l.last = string(line)
	}
}
