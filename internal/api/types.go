package api

import (
	"regexp"
	"slices"
	"strings"
)

// Kind is what a type is once its typedefs are resolved.
type Kind string

// The kinds of type.
const (
	Unknown   Kind = "unknown"
	Void      Kind = "void"
	Bool      Kind = "bool"
	Char      Kind = "char" // plain char alone
	Integer   Kind = "integer"
	Float     Kind = "float"
	Enum      Kind = "enum"
	Struct    Kind = "struct" // also a union or a class
	Pointer   Kind = "pointer"
	Reference Kind = "reference"
	Array     Kind = "array"
	Func      Kind = "function"
	Standard  Kind = "standard" // from namespace std: Name is "string", "vector" and so on
)

// Type is a C or C++ type with its typedefs resolved.
type Type struct {
	Kind     Kind
	Spelling string   `json:",omitempty"` // as the header writes it
	Name     string   `json:",omitempty"` // the built-in type, or the qualified struct or enum
	Tag      string   `json:",omitempty"` // the keyword that goes before Name, if it takes one
	Aliases  []string `json:",omitempty"` // the typedefs that led here, outermost first
	Const    bool     `json:",omitempty"`
	Bits     int      `json:",omitempty"` // of an integer
	Unsigned bool     `json:",omitempty"`
	Elem     *Type    `json:",omitempty"` // what it points to or holds
}

// IsByte reports a one-byte integer of any signedness.
func (t Type) IsByte() bool { return t.Bits == 8 }

// IsNumber reports an integer, enum, boolean or floating-point type.
func (t Type) IsNumber() bool {
	return t.Bits > 0 || t.Kind == Enum || t.Kind == Bool || t.Kind == Float
}

// Indirect reports a pointer or a reference.
func (t Type) Indirect() bool { return t.Kind == Pointer || t.Kind == Reference }

// Value is t less any reference.
func (t Type) Value() Type {
	if t.Kind == Reference {
		return *t.Elem
	}
	return t
}

// Canonical spells a built-in type, struct or enum without typedefs or const.
func (t Type) Canonical() string { return strings.TrimSpace(t.Tag + " " + t.Name) }

// typedef is an unresolved alias and the scope that its text is read in.
type typedef struct{ text, scope string }

// typeTable holds the names that one translation unit declares.
type typeTable struct {
	typedefs map[string]typedef
	tags     map[string]Type
	inline   []string // the inline namespaces, which clang leaves out of the names it prints
}

var (
	qualifier   = regexp.MustCompile(`\b(volatile|restrict|__restrict|_Nullable|_Nonnull|_Null_unspecified|typename)\b|__attribute__\(\(.*?\)\)+`)
	tagKeyword  = regexp.MustCompile(`^(struct|union|class|enum) `)
	unnamed     = regexp.MustCompile(`\((unnamed|anonymous)[^()]*\)`)
	arguments   = regexp.MustCompile(`<.*>`)
	inlineStd   = regexp.MustCompile(`^(::)?std::(__\w+::)?(basic_)?`)
	trailingCV  = regexp.MustCompile(`([ *&])const$`)
	usualStd    = Vocab("string string_view vector span istream unique_ptr shared_ptr")
	floatNames  = []string{"float", "double", "long double"}
	integerBits = map[string]int{
		"char": 8, "signed char": 8, "char8_t": 8, "short": 16, "char16_t": 16, "int": 32,
		"wchar_t": 32, "char32_t": 32, "long": 64, "long long": 64,
	}
)

// resolve reads a type as clang prints it, looking names up from scope outwards.
func (tt *typeTable) resolve(text, scope string) Type {
	return tt.parse(text, scope, 0)
}

// deepest bounds a chain of typedefs, which can loop where lookup is only approximate.
const deepest = 40

func (tt *typeTable) parse(spelling, scope string, depth int) Type {
	text := strings.TrimSpace(qualifier.ReplaceAllString(unnamed.ReplaceAllString(spelling, "?"), ""))
	outline := arguments.ReplaceAllString(text, "")
	var t Type
	switch {
	case depth > deepest, strings.Contains(outline, "::*"):
		t.Kind = Unknown
	case strings.Contains(outline, "("):
		t = parenthesised(outline)
	case strings.HasSuffix(text, "]"):
		t.Kind, t.Elem = Array, new(tt.parse(text[:strings.LastIndex(text, "[")], scope, depth+1))
	case trailingCV.MatchString(text):
		t = tt.parse(strings.TrimSuffix(text, "const"), scope, depth+1)
		t.Const = true
	case strings.HasSuffix(text, "*"):
		t.Kind, t.Elem = Pointer, new(tt.parse(text[:len(text)-1], scope, depth+1))
	case strings.HasSuffix(text, "&"):
		t.Kind, t.Elem = Reference, new(tt.parse(strings.TrimRight(text, "&"), scope, depth+1))
	default:
		name, isConst := strings.CutPrefix(text, "const ")
		t = tt.named(strings.TrimSpace(name), scope, depth)
		t.Const = t.Const || isConst
	}
	t.Spelling = strings.TrimSpace(spelling)
	return t
}

var declarator = regexp.MustCompile(`^[^(]*\(([*&])[^()]*\) ?([(\[])`)

// parenthesised reads a function, or a pointer or reference to a function or an array.
func parenthesised(text string) Type {
	m := declarator.FindStringSubmatch(text)
	switch {
	case strings.Contains(text, "typeof") || strings.Contains(text, "decltype") || strings.Contains(text, "_Atomic"):
		return Type{Kind: Unknown}
	case m == nil:
		return Type{Kind: Func}
	}
	t := Type{Kind: Pointer, Elem: &Type{Kind: Func}}
	if m[1] == "&" {
		t.Kind = Reference
	}
	if m[2] == "[" {
		t.Elem.Kind = Unknown
	}
	return t
}

func (tt *typeTable) named(name, scope string, depth int) Type {
	if t, ok := builtin(name); ok {
		return t
	}
	keyword := tagKeyword.FindString(name)
	name = name[len(keyword):]
	for _, candidate := range tt.withInline(lookups(name, scope)) {
		if t, ok := tt.tags[candidate]; ok && keyword != "" {
			return t
		}
		if def, ok := tt.typedefs[candidate]; ok && keyword == "" {
			t, isTag := tt.tags[candidate]
			if !isTag || def.text != "" {
				t = tt.parse(def.text, def.scope, depth+1)
			}
			t.Aliases = append([]string{candidate}, t.Aliases...)
			return t
		}
		if t, ok := tt.tags[candidate]; ok {
			return t
		}
	}
	if bare := inlineStd.ReplaceAllString(name, ""); bare != name || usualStd[arguments.ReplaceAllString(name, "")] {
		return tt.standard(bare, scope, depth)
	}
	if keyword == "struct " || keyword == "union " {
		return Type{Kind: Struct, Name: name, Tag: strings.TrimSpace(keyword)}
	}
	return Type{Kind: Unknown}
}

// lookups lists what name may mean in scope, innermost first.
func lookups(name, scope string) []string {
	if global, ok := strings.CutPrefix(name, "::"); ok {
		return []string{global}
	}
	var names []string
	for scope != "" {
		names = append(names, scope+"::"+name)
		scope = scope[:max(0, strings.LastIndex(scope, "::"))]
	}
	return append(names, name)
}

func (tt *typeTable) withInline(names []string) []string {
	var all []string
	for _, name := range names {
		all = append(all, name)
		for _, namespace := range tt.inline {
			outer := strings.TrimSuffix(namespace, Unqualified(namespace))
			if rest, ok := strings.CutPrefix(name, outer); ok {
				all = append(all, namespace+"::"+rest)
			}
		}
	}
	return all
}

func builtin(name string) (Type, bool) {
	signed, unsigned := strings.CutPrefix(name, "unsigned ")
	t := Type{Name: name, Unsigned: unsigned, Bits: integerBits[signed]}
	switch {
	case name == "void":
		t.Kind = Void
	case name == "bool" || name == "_Bool":
		t.Kind = Bool
	case name == "char":
		t.Kind = Char
	case slices.Contains(floatNames, name):
		t.Kind = Float
	case t.Bits > 0:
		t.Kind = Integer
	}
	return t, t.Kind != ""
}

// standard reads a name from namespace std, which is not kept from the dump.
func (tt *typeTable) standard(name, scope string, depth int) Type {
	if _, ok := tt.typedefs[name]; ok {
		return tt.named(name, "", depth+1) // std::size_t, std::FILE and the like
	}
	if name == "byte" {
		return Type{Kind: Integer, Name: "std::byte", Bits: 8, Unsigned: true}
	}
	template, args, has := strings.Cut(name, "<")
	t := Type{Kind: Standard, Name: template}
	switch {
	case has && !strings.HasSuffix(args, ">"):
		t.Kind = Unknown // a member of the template, such as its iterator
	case has:
		first := args[:len(args)-1]
		if i := strings.IndexAny(first, ",<"); i >= 0 && first[i] == ',' {
			first = first[:i]
		}
		t.Elem = new(tt.parse(first, scope, depth+1))
	case template == "string" || template == "string_view":
		t.Elem = new(tt.parse("char", "", depth+1))
	}
	return t
}

// returned reads the result out of a function's type, and whether it is a const member.
func (tt *typeTable) returned(function, scope string) (t Type, isConst bool) {
	function = unnamed.ReplaceAllString(function, "?")
	angles, parens, start := 0, 0, -1
	for i, c := range function {
		switch {
		case c == '<':
			angles++
		case c == '>':
			angles--
		case angles > 0:
		case c == '(':
			if parens++; start < 0 {
				start = i
			}
		case c == ')':
			if parens--; parens > 0 {
				continue
			}
			result, after := function[:start], function[i+1:]
			if strings.HasPrefix(function[start:], "(*") {
				return Type{Kind: Pointer, Elem: &Type{Kind: Func}}, false
			}
			if _, trailing, ok := strings.Cut(after, "-> "); ok {
				result = trailing
			}
			return tt.resolve(result, scope), strings.HasPrefix(after, " const")
		}
	}
	return Type{Kind: Unknown}, false
}
