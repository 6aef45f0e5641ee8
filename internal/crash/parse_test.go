package crash

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// eachLog runs check on every recorded log, with a generator seeded by its name.
func eachLog(t *testing.T, check func(t *testing.T, log []byte, random *rand.Rand)) {
	t.Helper()
	for name, log := range allLogs(t) {
		t.Run(name, func(t *testing.T) {
			var seed [32]byte
			copy(seed[:], name)
			check(t, log, rand.New(rand.NewChaCha8(seed)))
		})
	}
}

func sameKeys(t *testing.T, log, changed []byte) {
	t.Helper()
	if diff := cmp.Diff(keys(Parse(log)), keys(Parse(changed))); diff != "" {
		t.Errorf("(-before +after):\n%s\n%s", diff, changed)
	}
}

func TestMovedLinesAndAddressesKeepTheKey(t *testing.T) {
	position, address := regexp.MustCompile(`\.(?:c|cc|h):\d+`), regexp.MustCompile(`0x[0-9a-f]{12}`)
	eachLog(t, func(t *testing.T, log []byte, random *rand.Rand) {
		moved := position.ReplaceAllFunc(log, func(at []byte) []byte { return fmt.Appendf(nil, "%s%d", at, random.IntN(100)) })
		slide := random.Uint64N(1<<20) << 12
		moved = address.ReplaceAllFunc(moved, func(at []byte) []byte {
			if n := hex(string(at[2:])); n >= nullPage {
				return fmt.Appendf(nil, "%#x", n+slide)
			}
			return at
		})
		sameKeys(t, log, bytes.ReplaceAll(moved, []byte(sourceRoot), []byte("/home/a user/lib (2)")))
	})
}

func TestOtherOutputKeepsTheKey(t *testing.T) {
	noise := []string{
		"#512\tpulse  cov: 3 ft: 4\n", "#1 warning: odd tag\n", "\x00\xff\xfe\n", "SUMMARY: 3 tests passed\n",
		"panic: runtime error: index out of range\n", "ERROR: bad header\n", "\x1b[31mred\x1b[0m\n",
	}
	eachLog(t, func(t *testing.T, log []byte, random *rand.Rand) {
		var mixed []byte
		for line := range bytes.Lines(log) {
			if random.IntN(3) == 0 {
				mixed = append(mixed, noise[random.IntN(len(noise))]...)
			}
			if random.IntN(3) == 0 {
				mixed = append(mixed, "50% done..."...) // no newline
				if len(line) == 1 {
					mixed = append(mixed, '\n')
				}
			}
			mixed = append(mixed, line...)
		}
		sameKeys(t, log, bytes.ReplaceAll(mixed, []byte("\n"), []byte("\r\n")))
	})
}

func TestACutLogNeverGivesAnotherKey(t *testing.T) {
	eachLog(t, func(t *testing.T, log []byte, random *rand.Rand) {
		whole := keys(Parse(log))
		check := func(how string, part []byte) {
			for _, key := range keys(Parse(part)) {
				if !strings.HasSuffix(key, "?") && !slices.Contains(whole, key) {
					t.Fatalf("%s gives %s, not one of %v:\n%s", how, key, whole, part)
				}
			}
		}
		for range 20 {
			at := random.IntN(len(log))
			lineEnd := bytes.LastIndexByte(log[:at], '\n') + 1
			check("the head", log[:at])
			check("the first lines", log[:lineEnd])
			check("the tail", log[at:])
			if lineEnd < at && bytes.HasPrefix(log[lineEnd:], []byte("    #")) {
				_, rest, _ := bytes.Cut(log[at:], []byte("\n"))
				check("losing a frame", slices.Concat(log[:lineEnd], rest))
			}
		}
	})
}

func TestTextHoldsTheWholeReport(t *testing.T) {
	eachLog(t, func(t *testing.T, log []byte, _ *rand.Rand) {
		for _, r := range Parse(log) {
			text := r.Text()
			again := Parse([]byte(strings.TrimSpace(text)))
			if len(again) != 1 {
				t.Fatalf("%d reports in:\n%s", len(again), text)
			}
			if again[0].Text() != text {
				t.Errorf("storing it twice changes it:\n%s", cmp.Diff(text, again[0].Text()))
			}
			again[0].Raw = r.Raw
			if diff := cmp.Diff(r, again[0]); diff != "" {
				t.Errorf("(-parsed +stored):\n%s", diff)
			}
			if strings.Contains(text, "Shadow byte") || strings.Count(text, "\n") > 80 {
				t.Errorf("too long:\n%s", text)
			}
		}
	})
}

func TestRunsInOneLogStayApart(t *testing.T) {
	logs := allLogs(t)
	names := slices.Sorted(maps.Keys(logs))
	random := rand.New(rand.NewPCG(3, 4))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	var all []byte
	var want []string
	for _, name := range names {
		// libc's line alone, followed by another run's abort, is rightly one report.
		if !strings.Contains(name, "+bare") {
			all = append(all, logs[name]...)
			want = append(want, keys(Parse(logs[name]))...)
		}
	}
	if diff := cmp.Diff(want, keys(Parse(all))); diff != "" {
		t.Error(diff)
	}
}

// These are in the words of other versions of the tools, or of checks that the toys do not trip.
func TestOtherWordings(t *testing.T) {
	const stack = "\n    #0 0x1 in f /src/toy.c:1:2\n\n"
	const asan, summary = "==1==ERROR: AddressSanitizer: ", "SUMMARY: AddressSanitizer: x\n"
	const abort = "\n" + asan + "ABRT on unknown address 0x01" + stack + summary
	for log, want := range map[string]string{
		asan + "heap-buffer-overflow on address 0x1c\nREAD of size 1 at 0x1c" + stack + "0x1c is located 2 bytes after 10-byte region [0x10,0x1a)\n" + summary: "heap-buffer-overflow f: A read of 1 byte starts 2 bytes past the end of a heap block of 10 bytes.",
		asan + "unknown-crash on address 0x17\nWRITE of size 4 at 0x17" + stack + "0x1a is located 0 bytes after 10-byte region [0x10,0x1a)\n" + summary:       "heap-buffer-overflow f: A write of 4 bytes runs past the end of a heap block of 10 bytes.",
		asan + "SEGV on unknown address 0x0 (pc 0x0)\n    #0 0x0  (<unknown module>)\n    #1 0x1 in f /src/toy.c:1\n\n" + summary:                              "null-dereference f: An access goes through a null pointer.",
		asan + "strcpy-param-overlap: memory ranges [0x1,0x5) and [0x2, 0x6) overlap" + stack + summary:                                                        "param-overlap f: The source and destination of a copy overlap (strcpy).",
		asan + "odr-violation (0x1):" + stack + summary: "odr-violation f: The sanitizer reports odr-violation.",

		"==1==ERROR: UndefinedBehaviorSanitizer: SEGV on unknown address 0x2000" + stack + summary:                                  "wild-access f: An access goes to an address outside any valid object.",
		"a.c:1:2: runtime error: something new" + stack + "SUMMARY: UndefinedBehaviorSanitizer: new-check a.c:1:2 in \n":            "new-check f: An operation fails a run-time check: something new.",
		"(/out/toy+0x1): runtime error: load of value 9, which is not a valid value for type 'E'" + stack:                           "invalid-enum-load f: An operation fails a run-time check: load of value 9, which is not a valid value for type 'E'.",
		"libc++abi: terminating due to uncaught exception of type a::Bad: no: never" + abort:                                        "uncaught-exception f: An exception is thrown and never caught (a::Bad).",
		"toy: /a b/c.cc:3: int a::f(T) [with T = int]: Assertion `n ? a : b' failed." + abort:                                       "assertion f: An assertion fails (n ? a : b).",
		"*** stack smashing detected ***: terminated" + abort:                                                                       "abort f: The program aborts (stack smashing detected).",
		"==1==WARNING: AddressSanitizer failed to allocate 0xffff bytes\n" + asan + "SEGV on unknown address 0x8" + stack + summary: "null-dereference f: An access goes through a null pointer.",
	} {
		reports := Parse([]byte(log))
		if len(reports) != 1 {
			t.Errorf("%d reports in:\n%s", len(reports), log)
		} else if got := keys(reports)[0] + ": " + reports[0].Class().Cause; got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}

func TestFoldedFramesCannotExhaustMemory(t *testing.T) {
	report := "a.c:1: runtime error: division by zero\n    #0 in f a.c:1\n" + fmt.Sprintf(repeatFormat, 1, 9999, 0) + "\n"
	reports := Parse([]byte(strings.Repeat(report, 100)))
	if first, last := reports[0], reports[99]; len(first.Stack) != 10000 || len(last.Stack) != 1 || last.Truncated == "" {
		t.Errorf("stacks of %d and %d frames, the last truncated for %q", len(first.Stack), len(last.Stack), last.Truncated)
	}
}

func FuzzParse(f *testing.F) {
	for _, log := range allLogs(f) {
		f.Add(log[:min(len(log), 3000)])
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		for _, r := range Parse(log) {
			if c := r.Class(); r.Kind == "" || r.Tool == "" || r.Raw == "" || r.Title(inToy) == "" || c.CWE == "" || c.Impact == "" || c.Cause == "" {
				t.Fatalf("incomplete: %+v, %+v", r, c)
			}
			again := Parse([]byte(r.Text()))
			if r.Truncated != "" && len(again) == 1 && again[0].Truncated == "" {
				t.Fatalf("storing a truncated report mended it:\n%s", r.Text())
			}
			// A mangled frame can read two ways, but which fault it was cannot.
			if r.Truncated == "" && (len(again) != 1 || again[0].Kind != r.Kind || again[0].Truncated != "" || len(again[0].Stack) != len(r.Stack)) {
				t.Fatalf("%v came back as %v from:\n%s", keys([]Report{r}), keys(again), r.Text())
			}
		}
	})
}

func BenchmarkParseAndSign(b *testing.B) {
	logs := allLogs(b)
	for name, log := range map[string][]byte{
		"overflow":  logs["heap-read.clang.txt"],
		"recursion": logs["mixed.clang.txt"],
		"chatter":   bytes.Repeat([]byte("warning: tag 12 has an odd length, skipping it\n"), 20000),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(log)))
			for b.Loop() {
				keys(Parse(log))
			}
		})
	}
}
