package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/sandbox"
)

// Limits of one input. Past them it counts as a hang, or as running out of memory.
const (
	InputTime     = 10 * time.Second
	InputMemoryMB = 2560
	MaxInputSize  = 16 << 20

	forever   = 365 * 24 * time.Hour
	batchSize = 128
)

// SanitizerOptions is the environment of every run. Undefined behaviour is reported and passed
// over, so that a memory fault behind it is still seen.
func SanitizerOptions(leaks bool) []string {
	return []string{
		"ASAN_OPTIONS=symbolize=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1:detect_stack_use_after_return=1:detect_odr_violation=0:" +
			"max_allocation_size_mb=2048:print_legend=0:detect_leaks=" + map[bool]string{false: "0", true: "1"}[leaks],
		"UBSAN_OPTIONS=symbolize=0:print_stacktrace=1:report_error_type=1:halt_on_error=0",
	}
}

// Replay says how to run inputs.
type Replay struct {
	Args   []string      // for a program with a main; the default is the input's path alone
	Leaks  bool          // look for leaks after a clean end
	Output bool          // keep what it prints
	Time   time.Duration // in place of InputTime
}

func (r Replay) command(program string, perChild int, inputs []string) []string {
	args := r.Args
	if args == nil {
		args = []string{record.InputArg}
	}
	seconds := max(int(cmp.Or(r.Time, InputTime).Seconds()), 1)
	head := []string{program, strconv.Itoa(seconds), strconv.Itoa(InputMemoryMB), strconv.Itoa(perChild), map[bool]string{false: "0", true: "1"}[r.Output]}
	return slices.Concat(head, inputs, []string{"--"}, args)
}

// Command is the line that one replay runs, for a receipt.
func (r Replay) Command() string {
	return shellquote.Join(append(SanitizerOptions(r.Leaks), r.command(ProgramPath, 1, []string{"/inputs/0"})...)...)
}

// Run replays one input in a fresh sandbox.
func (p *Program) Run(ctx context.Context, input []byte, r Replay) (Run, error) {
	runs, err := p.RunAll(ctx, [][]byte{input}, r)
	if err != nil {
		return Run{}, err
	}
	return runs[0], runs[0].Err
}

// RunAll replays each input in a process of its own, many to a sandbox and on all cores.
func (p *Program) RunAll(ctx context.Context, inputs [][]byte, r Replay) ([]Run, error) {
	runs := make([]Run, len(inputs))
	size := min(batchSize, max(8, (len(inputs)+runtime.NumCPU()-1)/runtime.NumCPU()))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for start := 0; start < len(inputs); start += size {
		group.Go(func() error {
			// An input that brings its sandbox down costs only its own result.
			for at, end := start, min(start+size, len(inputs)); at < end; {
				done, err := p.tc.replay(ctx, p.Mount(), inputs[at:end], r, 1)
				if err != nil {
					return err
				}
				for i := range done {
					if done[i].Faults, err = p.faults(done[i]); err != nil {
						return err
					}
				}
				at += copy(runs[at:end], done)
			}
			return nil
		})
	}
	return runs, group.Wait()
}

// replay returns at least one run. If the sandbox ended early, the last run says why.
func (tc *Toolchain) replay(ctx context.Context, program sandbox.Mount, inputs [][]byte, r Replay, perChild int, more ...sandbox.Mount) ([]Run, error) {
	dir, err := tc.TempDir("inputs")
	if err != nil {
		return nil, err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // Close removes it too
	files, paths := map[string][]byte{}, make([]string, len(inputs))
	for i, input := range inputs {
		files[strconv.Itoa(i)], paths[i] = input, "/inputs/"+strconv.Itoa(i)
	}
	if err := lay(dir, files); err != nil {
		return nil, err
	}
	secret := make([]byte, 16)
	rand.Read(secret)
	key := hex.EncodeToString(secret)
	children := (len(inputs) + perChild - 1) / perChild
	res, err := tc.Box.Run(ctx, sandbox.Command{
		Args:   r.command(program.At, perChild, paths),
		Env:    append(SanitizerOptions(r.Leaks), "LLVM_PROFILE_FILE=/profile/%m.profraw"),
		Stdin:  strings.NewReader(key),
		Mounts: append([]sandbox.Mount{program, {Host: dir, At: "/inputs"}}, more...),
		Limits: sandbox.Limits{Time: time.Minute + time.Duration(children)*(cmp.Or(r.Time, InputTime)+4*time.Second), Output: 256 << 20},
	})
	if err != nil {
		return nil, err
	}
	runs := readChannel(res.Stdout, []byte(key))
	if len(runs) > children {
		return nil, failure.Blocked("the program's messages make no sense")
	}
	if len(runs) < children {
		cause := res.Err()
		if cause == nil {
			cause = failure.Blocked("the program stopped before it had run the input (exit %d):\n%s", res.ExitCode, excerpt(res.Stderr))
		}
		runs = append(runs, Run{Err: cause})
	}
	return runs, nil
}

// RunStock runs a program of the host's, as it is, in the sandbox.
func (tc *Toolchain) RunStock(ctx context.Context, hostPath string, args []string, input []byte) (Run, error) {
	watcher, err := tc.runtimeObject(ctx, "replay.c", "-DANVIL_EXEC")
	if err != nil {
		return Run{}, err
	}
	at, mounts := hostPath, []sandbox.Mount(nil)
	if !strings.HasPrefix(hostPath, "/usr/") {
		at = "/stock/" + hostPath[strings.LastIndexByte(hostPath, '/')+1:]
		mounts = []sandbox.Mount{{Host: hostPath, At: at}}
	}
	runs, err := tc.replay(ctx, sandbox.Mount{Host: watcher, At: ProgramPath}, [][]byte{input}, Replay{Args: append([]string{at}, args...), Output: true}, 1, mounts...)
	if err != nil {
		return Run{}, err
	}
	return runs[0], runs[0].Err
}

// readChannel returns the runs that ended. It skips whatever does not carry the key.
func readChannel(stream, key []byte) []Run {
	var runs []Run
	var run Run
	for {
		_, rest, found := bytes.Cut(stream, key)
		head, rest, whole := bytes.Cut(rest, []byte("\n"))
		kind, length, _ := strings.Cut(string(head), " ")
		n, err := strconv.Atoi(length)
		if !found || !whole || err != nil || n < 0 || n > len(rest) {
			return runs
		}
		text := rest[:n]
		stream = rest[n:]
		switch kind {
		case "begin":
			run = Run{}
		case "end":
			_, _ = fmt.Sscan(string(text), &run.Exit, &run.Signal)
			runs = append(runs, run)
		default:
			run.take(kind, text)
		}
	}
}
