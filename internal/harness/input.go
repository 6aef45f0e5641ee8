package harness

import (
	"fmt"

	"anvil/internal/api"
)

// cast converts a value of the type spelled from, unless it is of type t already.
func (w *writer) cast(t api.Type, from, value string) string {
	if to := w.spell(t); to != from {
		return "(" + to + ")" + value
	}
	return value
}

// length is the input's size as a t. Input too long for t is passed over.
func (w *writer) length(t api.Type) string {
	if t.Bits < 64 {
		sign := map[bool]string{true: "U"}[t.Unsigned]
		add(&w.guards, fmt.Sprintf("size > %sINT%d_MAX", sign, t.Bits))
	}
	return w.cast(t, "size_t", "size")
}

// allocate gets a heap block for the whole run.
func (w *writer) allocate(element, name, size string) {
	add(&w.system, "stdlib.h")
	block := "malloc(" + size + ")"
	if w.cxx {
		block = "(" + element + " *)" + block
	}
	w.setup = append(w.setup, fmt.Sprintf("%s *%s = %s;", element, name, block))
	w.teardown = append(w.teardown, "free("+name+");")
}

// bytes is the input as the pointer type t. libFuzzer's own block is on the heap
// and exactly sized, so it is copied only for a function that may write to it.
func (w *writer) bytes(t api.Type) string {
	if t.Elem.Const {
		return w.cast(t, "const uint8_t *", "data")
	}
	add(&w.system, "string.h")
	w.allocate("uint8_t", "input", "size")
	w.setup = append(w.setup, "memcpy(input, data, size);")
	return w.cast(t, "uint8_t *", "input")
}

func (w *writer) storeInput() {
	w.usesFile = true
	add(&w.system, "stdlib.h", "unistd.h")
	w.setup = append(w.setup, "const char *path = store(data, size);", "if (!path) return 0;")
}

// pass fills in the arguments that carry the input.
func (w *writer) pass(f *function, i int, args []string) {
	p := f.params[i]
	t := p.Type.Value()
	switch {
	case p.Role == api.RoleSpan:
		args[i] = w.bytes(t)
		w.extent(f, i, args, w.length)
	case p.Role == api.RoleString:
		add(&w.system, "string.h")
		w.allocate("char", "text", "size + 1")
		w.setup = append(w.setup, "memcpy(text, data, size);", `text[size] = '\0';`)
		args[i] = "text"
		if t.Elem.Kind != api.Char || w.cxx {
			args[i] = w.cast(t, "char *", "text")
		}
	case p.Role == api.RolePath:
		w.storeInput()
		args[i] = w.text(t, "path")
	case p.Role == api.RoleFile:
		w.storeInput()
		w.setup = append(w.setup, `FILE *file = fopen(path, "rb");`, "if (!file) return 0;")
		w.teardown = append(w.teardown, "fclose(file);")
		args[i] = "file"
	case isStream(t):
		add(&w.system, "sstream")
		w.line("std::istringstream input(std::string((const char *)data, size));")
		args[i] = "input"
	case p.Role == api.RoleView:
		element := *t.Elem
		element.Const = element.Const || t.Name == "string_view"
		args[i] = fmt.Sprintf("%s(%s, size)", w.spell(t), w.bytes(api.Type{Kind: api.Pointer, Elem: &element}))
	default:
		element := *t.Elem
		element.Const = true
		args[i] = fmt.Sprintf("%s(%s, %[2]s + size)", w.spell(t), w.bytes(api.Type{Kind: api.Pointer, Elem: &element}))
	}
}

// text converts a C string to the string type t.
func (w *writer) text(t api.Type, value string) string {
	switch {
	case t.Kind == api.Standard:
		return "std::" + t.Name + "(" + value + ")"
	case t.Elem.Kind != api.Char:
		return w.cast(t, "", value)
	}
	return value
}

// extent fills in the arguments that state the length of span i.
func (w *writer) extent(f *function, i int, args []string, length func(api.Type) string) {
	e := f.params[i].Extent
	switch count := f.params[e.Count]; {
	case e.End:
		n := length(api.Type{Aliases: []string{"size_t"}, Bits: 64})
		args[e.Count] = args[i] + " + " + n
		if count.Type.Elem.Kind == api.Void {
			args[e.Count] = fmt.Sprintf("(char *)%s + %s", args[i], n)
		}
	case count.Type.Indirect():
		o := object{name: w.variable(count.Name), inPlace: true}
		w.line("%s = %s;", declare(w.spell(*count.Type.Elem), o.name), length(*count.Type.Elem))
		args[e.Count] = o.as(count.Type)
	default:
		args[e.Count] = length(count.Type)
	}
	if e.Size >= 0 {
		args[e.Size] = "1"
	}
}
