package crash

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/failure"
)

// Symbolising afterwards must give what the sanitizer would have printed,
// down to the line: an offset moved by one would land on another.
func TestSymbolisingLaterMatchesTheSanitizer(t *testing.T) {
	faults := map[toy][]string{
		memory:  {"after-free", "stack-over", "null", "assert", "objects", "mixed", "leaks"},
		objects: {"operators", "exception"},
	}
	for y, names := range faults {
		for _, compiler := range y.compilers() {
			for _, level := range []string{"-O0", "-O2"} {
				t.Run(y.source+" "+compiler+level, func(t *testing.T) {
					t.Parallel()
					program, symbolizer := y.build(t, compiler, level), startSymbolizer(t)
					for _, fault := range names {
						compareRuns(t, program, fault, symbolizer)
					}
				})
			}
		}
	}
}

func compareRuns(t *testing.T, program, fault string, s Symbolizer) {
	t.Helper()
	want, got := Parse(runToy(t, program, fault)), Parse(runToy(t, program, fault, "symbolize=0"))
	planted := logCases[slices.IndexFunc(logCases, func(c logCase) bool { return c.name == fault })].keys
	if len(got) == 0 || len(got) != len(want) {
		t.Fatalf("%s: %d reports unsymbolised, %d symbolised", fault, len(got), len(want))
	}
	var stored string
	for i := range got {
		if _, err := Sign(got[i], inToy, "toy"); err == nil || !strings.Contains(err.Error(), "not symbolised") {
			t.Errorf("%s: signing bare offsets gave %v", fault, err)
		}
		if err := got[i].Symbolize(s); err != nil {
			t.Fatal(err)
		}
		stored += got[i].Text()
		if diff := cmp.Diff(positions(want[i]), positions(got[i])); diff != "" && got[i].Kind != StackOverflow {
			t.Errorf("%s (-sanitizer +ours):\n%s", fault, diff)
		}
	}
	for how, reports := range map[string][]Report{"by the sanitizer": want, "later": got, "and stored": Parse([]byte(stored))} {
		if k := strings.Join(keys(reports), "; "); k != planted {
			t.Errorf("%s symbolised %s: got %s, want %s", fault, how, k, planted)
		}
	}
}

func positions(r Report) []Frame {
	frames := slices.Concat(r.Stack, r.Freed, r.Allocated)
	if r.Region != nil {
		frames = append(frames, r.Region.Owner)
	}
	var own []Frame
	for _, f := range frames {
		if inToy(f) {
			own = append(own, Frame{Function: f.Name(), File: f.File, Line: f.Line})
		}
	}
	return own
}

func TestUnreadableModulesDoNotUpsetLaterAnswers(t *testing.T) {
	program := bare.build(t, "clang", "-O0")
	s := startSymbolizer(t)
	modules := []string{"/no/such file", os.DevNull, "testdata/toys/toy.h", `a"b`, `a"b'c`, "a\nb", "a\x00b", strings.Repeat("/long", 900)}
	var wg sync.WaitGroup
	for _, module := range modules {
		wg.Go(func() {
			for offset := range uint64(3) {
				frames, err := s.Symbolize(module, offset)
				if err != nil || !slices.Equal(frames, []Frame{{Module: module, Offset: offset}}) {
					t.Errorf("%.20q: %v, %v", module, frames, err)
				}
			}
		})
	}
	wg.Wait()
	for offset := uint64(0x1000); offset < 0x4000; offset += 16 {
		if frames, err := s.Symbolize(program, offset); err == nil && frames[0].Function == "parse_value" {
			return
		}
	}
	t.Error("no offset was named parse_value")
}

func TestADeadSymbolizerCouldNotRunAndChangesNothing(t *testing.T) {
	var asked strings.Builder
	s := NewSymbolizer(&asked, strings.NewReader(`{"Symbol":[{"FunctionName":"f"}]}`+"\n"))
	at := func(offset uint64) Frame { return Frame{Module: "/out/toy", Offset: offset} }
	r := Report{Stack: []Frame{at(1), at(1), at(2)}}
	if err := r.Symbolize(s); err == nil || failure.KindOf(err) != failure.CouldNotRun {
		t.Errorf("got %v", err)
	}
	if r.Stack[0] != at(1) {
		t.Errorf("the report was changed: %v", r.Stack)
	}
	if n := strings.Count(asked.String(), "\n"); n != 2 {
		t.Errorf("asked %d questions about two offsets", n)
	}
	if _, err := NewSymbolizer(io.Discard, strings.NewReader("main\n")).Symbolize("/out/toy", 1); err == nil {
		t.Error("an answer that is not JSON was accepted")
	}
}
