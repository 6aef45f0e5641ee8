package crash

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

var (
	update = flag.Bool("update", false, "rewrite the expected fields in testdata/logs")
	record = flag.Bool("record", false, "run the toys again for new logs; implies -update")
)

// A logCase is one run of a toy. Its keys follow from the planted fault,
// are the same for both compilers, and are not touched by -update.
type logCase struct {
	name    string // the fault, then "+" and a word for any variant
	toy     toy
	options string
	keys    string // separated by "; "
}

var logCases = []logCase{
	{"heap-read", memory, "print_legend=1", "heap-buffer-overflow peek < parse_name"},
	{"heap-read+colour", memory, "color=always", "heap-buffer-overflow peek < parse_name"},
	{"heap-read+unsymbolised", memory, "symbolize=0", "heap-buffer-overflow ?"},
	{"heap-write", memory, "", "heap-buffer-overflow put_byte"},
	{"heap-under", memory, "", "heap-buffer-overflow peek < parse_name"},
	{"heap-memcpy", memory, "", "heap-buffer-overflow memcpy_safe"},
	{"heap-straddle", memory, "", "heap-buffer-overflow read_word"},
	{"stack-over", memory, "", "stack-buffer-overflow put_byte < on_stack"},
	{"stack-under", memory, "", "stack-buffer-underflow put_byte < on_stack"},
	{"stack-vla", memory, "", "dynamic-stack-buffer-overflow put_byte < on_vla"},
	{"global-over", memory, "", "global-buffer-overflow peek < parse_name"},
	{"after-free", memory, "", "heap-use-after-free peek < parse_name"},
	{"after-free-thread", memory, "", "heap-use-after-free peek < parse_name < worker"},
	{"after-return", memory, "", "stack-use-after-return peek < parse_name"},
	{"after-scope", memory, "", "stack-use-after-scope peek < parse_name < after_scope"},
	{"after-poison", memory, "", "use-after-poison peek < parse_name"},
	{"double-free", memory, "", "double-free free_node"},
	{"bad-free", memory, "", "bad-free free_node"},
	{"overlap", memory, "", "param-overlap memcpy_safe"},
	{"negative-size", memory, "", "negative-size-param memcpy_safe"},
	{"too-big", memory, "", "allocation-size-too-big reserve"},
	{"calloc", memory, "", "calloc-overflow reserve_many"},
	{"no-memory", memory, "", "out-of-memory reserve"},
	{"rss-limit+asan", memory, "hard_rss_limit_mb=50", "out-of-memory harness:toy"},
	{"null", memory, "", "null-dereference peek < parse_name"},
	{"wild", memory, "", "wild-access put_byte"},
	{"non-canonical", memory, "", "wild-access peek < parse_name"},
	{"divide", memory, "", "floating-point-exception divide"},
	{"bus", memory, "", "bus-error peek < parse_name"},
	{"trap", memory, "", "illegal-instruction trap"},
	{"abort", memory, "", "abort give_up"},
	{"assert", memory, "", "assertion check_length"},
	{"assert+unsymbolised", memory, "symbolize=0", "assertion ?"},
	{"assert+bare", bare, "", "assertion ?"},
	{"double-free+bare", bare, "", "abort ?"},
	{"leaks", memory, "", "memory-leak new_node < lose_list; memory-leak new_node < lose_name"},
	{"leak-ring", memory, "", "memory-leak new_node < lose_ring; memory-leak new_node < lose_ring"},
	{"recurse", memory, "", "stack-overflow descend"},
	{"arrays", memory, "", "stack-overflow parse_array < parse_value"},
	{"objects", memory, "", "stack-overflow parse_member < parse_object < parse_value"},
	{"mixed", memory, "", "stack-overflow parse_value"},
	{"huge-frame", memory, "", "stack-overflow huge_frame"},
	{"uninitialised", unwritten, "", "use-of-uninitialized-value branch_on"},
	{"assert+fuzzer", fuzzed, "handle_abort=0", "assertion check_length"},
	{"abort+fuzzer", fuzzed, "handle_abort=0", "abort give_up"},
	{"trap+fuzzer", fuzzed, "handle_sigill=0", "deadly-signal trap"},
	{"exit", fuzzed, "", "fuzz-target-exited quit"},
	{"overwrite", fuzzed, "", "overwrites-const-input ?"},
	{"timeout", fuzzed, "-timeout=1", "timeout harness:toy"},
	{"timeout+unsymbolised", fuzzed, "-timeout=1 symbolize=0", "timeout harness:toy"},
	{"malloc-limit", fuzzed, "", "out-of-memory reserve"},
	{"rss-limit", fuzzed, "-rss_limit_mb=80", "out-of-memory harness:toy"},
	{"arithmetic", undefined, "", "signed-integer-overflow add; signed-integer-overflow negate; invalid-shift-exponent shift_far; invalid-shift-base shift_negative; float-cast-overflow narrow"},
	{"pointers", undefined, "", "out-of-bounds-index look_up; invalid-null-argument pass_null; misaligned-pointer-use misalign; pointer-overflow wrap_pointer"},
	{"values", undefined, "", "invalid-bool-load load_bool; non-positive-vla-index empty_vla; invalid-builtin-use count_zeros; unreachable-call unreachable"},
	{"null-store", undefined, "", "null-pointer-use store_null; null-dereference store_null"},
	{"zero-divisor", undefined, "", "divide-by-zero divide; floating-point-exception divide"},
	{"then-overrun", undefined, "report_error_type=0", "signed-integer-overflow add; invalid-shift-exponent shift_far; heap-buffer-overflow overrun"},
	{"then-overrun+stackless", undefined, "print_stacktrace=0", "signed-integer-overflow ?; invalid-shift-exponent ?; heap-buffer-overflow overrun"},
	{"operators", objects, "", "heap-buffer-overflow toy::Grid::operator[] < toy::Grid::operator< < toy::Grid::operator unsigned long"},
	{"abi-tag", objects, "", "heap-buffer-overflow toy::Reader::label"},
	{"lambda", objects, "", "heap-buffer-overflow fetch < operator() < order"},
	{"destructor", objects, "", "double-free toy::Reader::~Reader < toy::destroy_twice"},
	{"mismatch", objects, "", "alloc-dealloc-mismatch toy::mismatch"},
	{"slice", objects, "", "new-delete-type-mismatch toy::slice"},
	{"container", objects, "", "container-overflow toy::spare"},
	{"exception", objects, "", "uncaught-exception toy::lookup"},
	{"library-assert", objects, "", "assertion toy::subscript"},
}

const logDivider = "-- log --\n"

func TestLogs(t *testing.T) {
	programs := map[string]string{}
	for _, c := range logCases {
		for _, compiler := range c.toy.compilers() {
			file := filepath.Join("testdata/logs", c.name+"."+compiler+".txt")
			var fields string
			var log []byte
			if *record {
				id := fmt.Sprint(c.toy, compiler)
				if programs[id] == "" {
					programs[id] = c.toy.build(t, compiler, "-O0")
				}
				fault, _, _ := strings.Cut(c.name, "+")
				log = runToy(t, programs[id], fault, strings.Fields(c.options)...)
				log = bytes.ReplaceAll(log, []byte(filepath.Dir(programs[id])), []byte("/out"))
			} else {
				fields, log = readLog(t, file)
			}
			reports := Parse(log)
			if got := strings.Join(keys(reports), "; "); got != c.keys {
				t.Errorf("%s:\n got %s\nwant %s", file, got, c.keys)
			}
			if *update || *record {
				if err := os.WriteFile(file, append([]byte(describe(reports)+logDivider), log...), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := gocmp.Diff(fields, describe(reports)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", file, diff)
			}
		}
	}
}

func readLog(t testing.TB, file string) (fields string, log []byte) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	fields, text, _ := strings.Cut(string(data), logDivider)
	return fields, []byte(text)
}

func allLogs(t testing.TB) map[string][]byte {
	t.Helper()
	files, err := filepath.Glob("testdata/logs/*.txt")
	if err != nil || len(files) < len(logCases) {
		t.Fatalf("found %d logs: %v", len(files), err)
	}
	logs := map[string][]byte{}
	for _, file := range files {
		_, logs[filepath.Base(file)] = readLog(t, file)
	}
	return logs
}

func describe(reports []Report) string {
	var b strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%-10s %s\n", name+":", value)
		}
	}
	stack := func(name string, frames []Frame) {
		for _, f := range frames {
			if !f.Runtime() {
				field(name, fmt.Sprintf("%d frames, first own %s", len(frames), f))
				return
			}
		}
	}
	for _, r := range reports {
		field("title", r.Title(inToy))
		field("facts", fmt.Sprintf("tool=%s fatal=%t size=%d address=%#x", r.Tool, r.Fatal, r.Size, r.Address))
		field("message", r.Message)
		stack("stack", r.Stack)
		stack("freed", r.Freed)
		stack("allocated", r.Allocated)
		if g := r.Region; g != nil {
			field("region", fmt.Sprintf("%s %#x+%d %s", g.Storage, g.Start, g.Size, cmp.Or(g.Name, "unnamed")))
			if g.Owner != (Frame{}) {
				field("owner", g.Owner.String())
			}
		}
		class := r.Class()
		field("class", fmt.Sprint(class.CWE, " ", class.Impact, ": ", class.Cause))
		if s, err := Sign(r, inToy, "toy"); err != nil {
			field("no key", err.Error())
		} else {
			field("key", s.Key())
		}
		b.WriteString("\n")
	}
	return b.String()
}
