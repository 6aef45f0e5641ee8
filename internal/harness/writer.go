package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/api"
)

// writer builds a harness's body. What is opened or acquired pushes its own
// ending, so that things are released in reverse and only where they were got.
// Its slices are only appended to or cut, so a copy of it is a point to go back to.
type writer struct {
	lib       *library
	cxx, bare bool

	guards   []string // conditions on which the input is passed over
	setup    []string // ahead of the body, and outside any try
	teardown []string
	body     []string
	endings  []string
	names    []string
	live     []object
	calls    []string
	headers  []string
	system   []string
	usesFile bool
	entered  bool // the input has been passed
	decoders int  // follow-up calls that go on reading the input
	depth    int  // how many handles lie between here and the entry
}

// object is a valid handle, or a struct that the harness holds.
type object struct {
	name    string
	t       api.Type // a pointer or reference to it
	inPlace bool
	held    bool // by a smart pointer or an optional
}

func (o object) as(t api.Type) string {
	switch {
	case o.held && t.Kind == api.Pointer:
		return "&*" + o.name
	case o.inPlace && t.Kind == api.Pointer:
		return "&" + o.name
	case !o.inPlace && t.Kind == api.Reference:
		return "*" + o.name
	}
	return o.name
}

func add(list *[]string, items ...string) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}

func (w *writer) line(format string, args ...any) {
	w.body = append(w.body, fmt.Sprintf(format, args...))
}

func (w *writer) open(format string, args ...any) {
	w.line(format+" {", args...)
	w.atEnd("}")
}

func (w *writer) atEnd(statement string) { w.endings = append(slices.Clip(w.endings), statement) }

// cleanUp runs statement when the current block ends, which in C++ may be by an exception.
func (w *writer) cleanUp(statement string) {
	if !w.cxx {
		w.atEnd(statement)
		return
	}
	add(&w.system, "memory")
	w.line("std::shared_ptr<void> %s(nullptr, [&](void *) { %s });", w.variable("at_end"), statement)
}

// unwind ends everything that was begun since mark was copied from w.
func (w *writer) unwind(mark writer) {
	for _, ending := range slices.Backward(w.endings[len(mark.endings):]) {
		last := w.body[len(w.body)-1]
		if condition, ok := strings.CutPrefix(last, "if ("); ok && ending == "}" && strings.HasSuffix(last, "{") {
			// Nothing depended on the outcome, so only a call in the condition is kept.
			w.body = slices.Clip(w.body[:len(w.body)-1])
			if end := strings.LastIndex(strings.TrimSuffix(condition, ") {"), ")"); end >= 0 {
				w.line("%s;", condition[:end+1])
			}
			continue
		}
		w.line("%s", ending)
	}
	w.endings, w.live = mark.endings, mark.live
}

// try keeps what step wrote only if it succeeds.
func (w *writer) try(step func() error) error {
	mark := *w
	err := step()
	if err != nil {
		*w = mark
	}
	return err
}

var reserved = api.Vocab(`store data size path file input text capacity round i ready this new delete class default int char long short float
	double bool struct union enum const void auto template operator namespace signed unsigned free malloc errno stdin stdout index`)

// variable returns an unused name that is close to hint.
func (w *writer) variable(hint string) string {
	base := strings.Join(api.Split(hint).Without(api.Vocab("p pp t s ptr")), "_")
	if base == "" || base[0] <= '9' {
		base = "value"
	}
	name := base
	for n := 2; reserved[name] || slices.Contains(w.names, name) || w.lib.names[name]; n++ {
		if name = base + strconv.Itoa(n); n == 2 && !slices.Contains(w.names, "my_"+base) && !slices.Contains(w.names, base) {
			name = "my_" + base
		}
	}
	w.names = append(w.names, name)
	return name
}

// noun is a name for a variable of type t.
func noun(t api.Type) string {
	for len(t.Aliases) == 0 && t.Elem != nil {
		t = *t.Elem
	}
	if t.Kind != api.Struct && t.Handle() == "" && t.Kind != api.Void {
		return "result"
	}
	name := t.Name
	if len(t.Aliases) > 0 {
		name = t.Aliases[0]
	}
	return api.Split(api.Unqualified(name)).Without(api.Vocab("t s p ptr type struct")).Last()
}

// spell writes t so that it holds at file scope, without any outermost const.
func (w *writer) spell(t api.Type) string {
	switch {
	case len(t.Aliases) > 0:
		return t.Aliases[0]
	case t.Kind == api.Standard && t.Name == "string_view", t.Kind == api.Standard && t.Name == "string" && t.Elem.Kind == api.Char:
		return "std::" + t.Name
	case t.Elem == nil && w.cxx:
		return t.Name
	case t.Elem == nil:
		return t.Canonical()
	}
	elem := w.spell(*t.Elem)
	if t.Elem.Const {
		elem = "const " + elem
	}
	if t.Kind == api.Standard {
		return "std::" + t.Name + "<" + elem + ">"
	}
	return declare(elem, "*")
}

func declare(typ, name string) string {
	if strings.HasSuffix(typ, "*") {
		return typ + name
	}
	return typ + " " + name
}

func (w *writer) null() string {
	if w.cxx {
		return "nullptr"
	}
	return "NULL"
}

// use notes that f is called, and returns the call.
func (w *writer) use(f *function, args []string) string {
	add(&w.calls, f.Name)
	add(&w.headers, f.Includes...)
	if w.entered && f.words.Any(api.Vocab("decode decompress unpack load parse slurp read")) {
		w.decoders++
	}
	if f.HasThis() && !f.Constructor {
		receiver := args[0] + "."
		if pointer, ok := strings.CutPrefix(args[0], "*"); ok {
			receiver = pointer + "->"
		}
		return receiver + f.Base() + "(" + strings.Join(args[1:], ", ") + ")"
	}
	return f.Name + "(" + strings.Join(args, ", ") + ")"
}

const storeInput = `/* Keeps the input in one file, which every run reuses. */
static const char *store(const uint8_t *data, size_t size) {
  static char path[] = "/tmp/input-XXXXXX";
  static int fd = -1;
  if (fd < 0) fd = mkstemp(path);
  if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0) return NULL;
  return path;
}

`

func (w *writer) source(entry *function, include func(string) string) string {
	w.unwind(writer{})
	var b strings.Builder
	fmt.Fprintf(&b, "/* Passes the whole input to %s. */\n%s", entry.Name, api.Prelude)
	for _, h := range slices.Sorted(slices.Values(w.system)) {
		fmt.Fprintf(&b, "#include <%s>\n", h)
	}
	b.WriteString("\n")
	for _, h := range w.headers {
		fmt.Fprintf(&b, "#include \"%s\"\n", include(h))
	}
	b.WriteString("\n")
	if w.usesFile {
		b.WriteString(storeInput)
	}
	lines := []string{"int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {"}
	if w.cxx {
		lines[0] = `extern "C" ` + lines[0]
		w.body = slices.Concat([]string{"try {"}, w.body, []string{"} catch (...) {", "/* An exception is how bad input is refused. */", "}"})
	}
	for _, condition := range w.guards {
		lines = append(lines, "if ("+condition+") return 0;")
	}
	depth := 0
	for _, line := range slices.Concat(lines, w.setup, w.body, w.teardown, []string{"return 0;", "}"}) {
		if strings.HasPrefix(line, "}") {
			depth--
		}
		b.WriteString(strings.Repeat("  ", depth) + line + "\n")
		if strings.HasSuffix(line, "{") {
			depth++
		}
	}
	return b.String()
}
