package toolchain

import (
	"bufio"
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"anvil/internal/sandbox"
)

// Lines holds, for each pinned file, every line that can run and whether it did.
type Lines map[string]map[int]bool

// Add merges another measurement in.
func (l Lines) Add(other Lines) {
	for file, lines := range other {
		if l[file] == nil {
			l[file] = make(map[int]bool, len(lines))
		}
		for line, ran := range lines {
			l[file][line] = l[file][line] || ran
		}
	}
}

// Count returns how many of a file's lines ran, and how many could.
func (l Lines) Count(file string) (ran, all int) {
	for _, did := range l[file] {
		if did {
			ran++
		}
	}
	return ran, len(l[file])
}

// Measurement is what a set of inputs ran.
type Measurement struct {
	Lines     Lines
	Functions map[string]bool // by symbol
}

// Measure runs inputs through a program of the Coverage flavour. Those that share a process with
// one that crashes are lost, so the figures can be low but never high.
func (p *Program) Measure(ctx context.Context, inputs [][]byte) (Measurement, error) {
	dir, err := p.tc.TempDir("profile")
	if err != nil {
		return Measurement{}, err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // Close removes it too
	profile := sandbox.Mount{Host: dir, At: "/profile", Writable: true}
	perProcess := map[bool]int{false: 64, true: 1}[p.runsMain]
	for chunk := range slices.Chunk(inputs, 4096) {
		if _, err := p.tc.replay(ctx, p.Mount(), chunk, Replay{Time: time.Minute}, perProcess, profile); err != nil {
			return Measurement{}, err
		}
	}
	return p.Library.export(ctx, p.Mount(), profile)
}

// AllLines lists every line of the library that can run. A program holds only the files that it needs.
func (l *Library) AllLines(ctx context.Context) (Lines, error) {
	return l.lines.get("", func() (Lines, error) {
		if len(l.Members) == 0 {
			return Lines{}, nil
		}
		m, err := l.export(ctx, sandbox.Mount{Host: filepath.Join(l.dir, l.Name), At: "/out/library.a"})
		return m.Lines, err
	})
}

func (l *Library) export(ctx context.Context, binary sandbox.Mount, more ...sandbox.Mount) (Measurement, error) {
	tc := l.Build.tc
	// llvm-cov misreads a member of an archive that is not aligned to eight bytes, so those are unpacked.
	const script = `: >/tmp/none.proftext
case $2 in *.a) ar x "$2" && set -- "$1" $(printf ' -object %s' *.o | cut -c10-) ;; esac
cov=$1 && shift
"$0" merge -sparse --failure-mode=all -o /tmp/merged /tmp/none.proftext $(ls /profile/*.profraw 2>/dev/null) &&
"$cov" export -format=lcov -skip-expansions -instr-profile=/tmp/merged "$@"`
	res, err := tc.run(ctx, "measuring coverage", sandbox.Command{
		Args: []string{"sh", "-c", script, tc.profdata, tc.cov, binary.At}, Mounts: append(more, binary), Limits: sandbox.Limits{Output: 1 << 30},
	})
	if err != nil {
		return Measurement{}, err
	}
	m := Measurement{Lines{}, map[string]bool{}}
	var lines map[int]bool
	scanner := bufio.NewScanner(bytes.NewReader(res.Stdout))
	scanner.Buffer(nil, 1<<20)
	for scanner.Scan() {
		tag, value, _ := strings.Cut(scanner.Text(), ":")
		first, second, _ := strings.Cut(value, ",")
		switch {
		case tag == "SF":
			lines = nil
			if file, ok := l.Build.Original(value); ok {
				if m.Lines[file] == nil {
					m.Lines[file] = map[int]bool{}
				}
				lines = m.Lines[file]
			}
		case tag == "DA" && lines != nil:
			line, _ := strconv.Atoi(first)
			lines[line] = lines[line] || second != "0"
		case tag == "FNDA" && lines != nil && first != "0":
			m.Functions[second[strings.LastIndexAny(second, ":;")+1:]] = true // a static one has its file in front
		}
	}
	return m, scanner.Err()
}
