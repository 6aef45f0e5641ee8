package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// GuardFile is source that defines __wrap_SYMBOL for each of its Symbols.
type GuardFile struct {
	Source  string
	CXX     bool
	Symbols []string
}

const guardCalls = `void anvil_enter(const char *function);
void anvil_span(const char *param, const void *p, long long count, unsigned long element_size, int writable);
void anvil_string(const char *param, const char *p, int writable);
void anvil_object(const char *param, const void *p, unsigned long size);
void anvil_number(const char *param, long long value);
void anvil_returned(long long value);
void anvil_leave(void);
`

// The destructor leaves on an exception too, and lets a result be returned without a copy.
const guardCallsCXX = "extern \"C\" {\n" + guardCalls + `}
namespace {
struct anvil_call { ~anvil_call() { anvil_leave(); } };
template <class T> using anvil_type = T;
}
`

// Guards writes a wrapper for each of the symbols that is a public function, is
// not inline and is not variadic. The wrapper reports the arguments, then makes
// the call. Wrappers that need the same headers share a file, except that one
// which passes a class by value, and so may not compile, has a file to itself.
func (a *API) Guards(symbols []string) (files []GuardFile, guarded []string) {
	shared := map[string]int{}
	for _, symbol := range symbols {
		f, ok := a.BySymbol(symbol)
		if !ok || f.Inline || f.Variadic || slices.Contains(guarded, symbol) {
			continue
		}
		g := guard{api: a, f: f, includes: slices.Clone(f.Includes)}
		wrapper := g.wrapper(len(guarded))
		key := fmt.Sprint(f.CXX, g.includes)
		if g.risky {
			key = symbol
		}
		i, ok := shared[key]
		if !ok {
			i, shared[key] = len(files), len(files)
			files = append(files, GuardFile{Source: g.preamble(), CXX: f.CXX})
		}
		files[i].Source += wrapper
		files[i].Symbols = append(files[i].Symbols, symbol)
		guarded = append(guarded, symbol)
	}
	return files, guarded
}

// guard writes one wrapper. It is a free function with the same calling
// convention: every pointer, reference and this is a void pointer, so that few
// of the library's types need naming.
type guard struct {
	api      *API
	f        Function
	includes []string
	risky    bool
}

func (g *guard) preamble() string {
	text := Prelude
	for _, h := range g.includes {
		text += "#include \"" + h + "\"\n"
	}
	if g.f.CXX {
		return text + guardCallsCXX
	}
	return text + guardCalls
}

func argument(i int) string { return fmt.Sprintf("anvil_%d", i) }

func (g *guard) wrapper(id int) string {
	f := g.f
	var params, args, checks, spans []string
	if f.HasThis() {
		params, args = append(params, "void *anvil_this"), append(args, "anvil_this")
		checks = append(checks, fmt.Sprintf(`anvil_object("this", anvil_this, %s)`, g.sizeOf(Type{Kind: Struct, Name: f.Class})))
	}
	for i, p := range f.Params {
		name := argument(i)
		params = append(params, g.passed(p.Type)+" "+name)
		if f.CXX && !p.Type.Indirect() && !p.Type.IsNumber() {
			name = fmt.Sprintf("static_cast<decltype(%s) &&>(%[1]s)", name)
		}
		args = append(args, name)
		// Spans come last, so that a pointer to a length is checked before it is read.
		switch check := g.check(i); {
		case p.Role == RoleSpan:
			spans = append(spans, check)
		case check != "":
			checks = append(checks, check)
		}
	}
	result, signature := g.passed(f.Returns), cmp.Or(strings.Join(params, ", "), "void")
	call := fmt.Sprintf("anvil_real_%d(%s)", id, strings.Join(args, ", "))
	body := slices.Concat([]string{fmt.Sprintf("anvil_enter(%q)", f.Name)}, checks, spans)
	// A pointer's value differs from run to run, so only whether it is set is reported.
	var returned []string
	if f.Returns.Kind == Pointer {
		returned = []string{"anvil_returned(anvil_result != 0)"}
	} else if f.Returns.IsNumber() && f.Returns.Kind != Float {
		returned = []string{"anvil_returned((long long)anvil_result)"}
	}
	switch {
	case f.CXX && returned == nil:
		body = append(body, "anvil_call anvil_scope", "return "+call)
	case f.CXX:
		body = append(body, "anvil_call anvil_scope", result+" anvil_result = "+call, returned[0], "return anvil_result")
	case f.Returns.Kind == Void:
		body = append(body, call, "anvil_leave()")
	default:
		body = slices.Concat(body, []string{result + " anvil_result = " + call}, returned, []string{"anvil_leave()", "return anvil_result"})
	}
	text := fmt.Sprintf(`%[1]s anvil_real_%[2]d(%[3]s) __asm__("__real_%[4]s");
%[1]s anvil_wrap_%[2]d(%[3]s) __asm__("__wrap_%[4]s");
%[1]s anvil_wrap_%[2]d(%[3]s) {
  %[5]s;
}
`, result, id, signature, f.Symbol, strings.Join(body, ";\n  "))
	// The header's spelling of a type holds only inside its namespace.
	scopes := strings.Split(cmp.Or(f.Class, f.Name), "::")
	for n := len(scopes) - 1; g.risky && n > 0; n-- {
		if _, isClass := g.api.Records[strings.Join(scopes[:n], "::")]; !isClass {
			text = "namespace " + scopes[n-1] + " {\n" + text + "}\n"
		}
	}
	return "\n" + text
}

// passed spells a type that travels in a call just as t does.
func (g *guard) passed(t Type) string {
	switch {
	case t.Indirect():
		return "void *"
	case t.Kind == Enum:
		return t.Canonical()
	case t.Kind == Void || t.IsNumber():
		return t.Name
	}
	g.risky = g.risky || g.f.CXX || t.Kind != Struct
	switch {
	case t.Kind == Struct:
		g.need(t)
		return t.Canonical()
	case g.f.CXX:
		return "anvil_type<" + strings.TrimPrefix(t.Spelling, "const ") + ">"
	}
	return "__typeof__(" + t.Spelling + ")"
}

// need includes what makes a struct complete, and reports whether anything does.
func (g *guard) need(t Type) bool {
	r, complete := g.api.Records[t.Name]
	for _, h := range r.Includes {
		if !slices.Contains(g.includes, h) {
			g.includes = append(g.includes, h)
		}
	}
	return complete
}

// sizeOf is an expression for t's size, which is 0 where that is not known.
func (g *guard) sizeOf(t Type) string {
	switch {
	case t.Kind == Pointer:
		return "sizeof(void *)"
	case t.IsNumber(), t.Kind == Struct && g.need(t):
		return "sizeof(" + t.Canonical() + ")"
	case t.Kind == Standard && t.Name == "string" && t.Elem.Kind == Char:
		return "sizeof(std::string)"
	}
	return "0"
}

// check is the call that reports parameter i, or "".
func (g *guard) check(i int) string {
	p, name := g.f.Params[i], argument(i)
	label := fmt.Sprintf("%q", cmp.Or(p.Name, fmt.Sprintf("argument %d", i+1)))
	t := p.Type
	switch value := t.Value(); {
	case p.Role == RoleSpan:
		count, size := g.extent(i)
		return fmt.Sprintf("anvil_span(%s, %s, %s, %s, %d)", label, name, count, size, writable(*t.Elem))
	case value.Kind == Standard && value.Elem != nil && (value.Name == "string_view" || value.Name == "span"):
		if t.Kind == Reference {
			name = fmt.Sprintf("(*(%s *)%s)", g.passed(value), name)
		}
		mutable := writable(*value.Elem)
		if value.Name == "string_view" {
			mutable = 0
		}
		return fmt.Sprintf("anvil_span(%s, %s.data(), (long long)%[2]s.size(), sizeof *%[2]s.data(), %d)", label, name, mutable)
	case p.Role == RoleScalar && t.Kind != Float:
		return fmt.Sprintf("anvil_number(%s, (long long)%s)", label, name)
	case !t.Indirect(), p.Role == RoleCallback, p.Role == RoleLength && g.isEnd(i):
		return ""
	case t.Kind == Pointer && (p.Role == RoleString || p.Role == RolePath):
		return fmt.Sprintf("anvil_string(%s, (const char *)%s, %d)", label, name, writable(*t.Elem))
	case p.Role == RoleBuffer && t.Elem.IsByte(), p.Role == RoleHandle && t.Elem.Kind == Pointer:
		return fmt.Sprintf("anvil_object(%s, %s, 0)", label, name)
	}
	return fmt.Sprintf("anvil_object(%s, %s, %s)", label, name, g.sizeOf(*t.Elem))
}

func (g *guard) isEnd(i int) bool {
	return slices.ContainsFunc(g.f.Params, func(p Param) bool { return p.Extent != nil && p.Extent.End && p.Extent.Count == i })
}

// extent gives expressions for a span's count and the size of each element.
func (g *guard) extent(i int) (count, size string) {
	p := g.f.Params[i]
	e, n := p.Extent, g.f.Params[p.Extent.Count].Type
	size = g.sizeOf(*p.Type.Elem)
	switch {
	case e.Size >= 0:
		size = "(unsigned long)" + argument(e.Size)
	case e.InBytes || size == "0":
		size = "1"
	}
	switch count = argument(e.Count); {
	case e.End:
		return fmt.Sprintf("(long long)((uintptr_t)%s - (uintptr_t)%s) / (long long)%s", count, argument(i), size), size
	case n.Indirect():
		return fmt.Sprintf("%s ? (long long)*(%s *)%[1]s : 0", count, n.Elem.Name), size
	}
	return "(long long)" + count, size
}

func writable(t Type) int {
	if t.Const {
		return 0
	}
	return 1
}
