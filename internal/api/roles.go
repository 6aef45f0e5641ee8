package api

import (
	"slices"
	"strings"
)

// Role is the part that a parameter plays, judged from its type and name together.
type Role string

// The roles.
const (
	RoleSpan      Role = "span"      // a pointer whose length other parameters give
	RoleLength    Role = "length"    // the count, element size or end of a span
	RoleView      Role = "view"      // std::string_view or std::span
	RoleContainer Role = "container" // std::string, or a std::vector of bytes
	RoleString    Role = "string"    // a character pointer with no length
	RolePath      Role = "path"      // a file's name, as a C string or a standard type
	RoleFile      Role = "file"      // FILE *
	RoleBuffer    Role = "buffer"    // memory whose size is not stated
	RoleOut       Role = "out"       // a writable pointer or reference to one number or pointer
	RoleHandle    Role = "handle"    // a pointer or reference to a struct, or an opaque typedef
	RoleCallback  Role = "callback"
	RoleScalar    Role = "scalar"
	RoleOther     Role = "other"
)

var (
	pathWords   = Vocab("path filename filepath pathname fname file infile outfile")
	notPaths    = Vocab("data content contents text buf buffer bytes type format mode json xpath key query")
	fileWords   = Vocab("file path filename")
	textWords   = Vocab("str string text cur name utf")
	voidAliases = Vocab("void voidp voidpc voidpf pvoid lpvoid lpcvoid pointer gpointer gconstpointer")
	fileNames   = []string{"_IO_FILE", "__sFILE"}
)

// Handle names what t is a handle to, or is "" if it is no handle. Two types
// with the same answer are the same handle, whatever typedefs they go by.
func (t Type) Handle() string {
	if !t.Indirect() {
		return ""
	}
	opaque := func(aliases []string) string {
		if len(aliases) == 0 || Split(aliases[len(aliases)-1]).Any(voidAliases) {
			return ""
		}
		return aliases[len(aliases)-1]
	}
	switch t.Elem.Kind {
	case Struct:
		return t.Elem.Name
	case Void:
		return opaque(slices.Concat(t.Aliases, t.Elem.Aliases))
	case Pointer:
		if t.Elem.Elem.Kind == Void && t.Elem.Handle() != "" {
			return t.Elem.Handle() + "*"
		}
	}
	return ""
}

func (a *API) assignRoles() {
	returned := map[string]bool{}
	for _, f := range a.Functions {
		returned[f.Returns.Handle()] = true
	}
	for _, f := range a.Functions {
		for i, p := range f.Params {
			f.Params[i].Role = roleOf(f, p, returned)
		}
		a.pairSpans(f)
	}
}

// roleOf judges a parameter by itself. returned holds the handles that some function gives out.
func roleOf(f Function, p Param, returned map[string]bool) Role {
	t := p.Type
	if value := t.Value(); value.Kind == Standard {
		return standardRole(f, p, value)
	}
	if t.IsNumber() {
		return RoleScalar
	}
	if !t.Indirect() {
		return RoleOther
	}
	switch to := *t.Elem; {
	case to.Kind == Func:
		return RoleCallback
	case to.Kind == Struct && slices.Contains(fileNames, to.Name):
		return RoleFile
	case t.Kind == Pointer && isText(p):
		if to.Const && isPath(f, p) {
			return RolePath
		}
		return RoleString
	case p.Array:
		return RoleBuffer
	case t.Handle() != "" && (returned[t.Handle()] || to.Kind == Struct || to.Kind == Void && !to.Const && !Split(p.Name).Any(memoryWords)):
		return RoleHandle
	case t.Kind == Pointer && (to.Kind == Void || to.IsByte() || to.Const && to.IsNumber()):
		return RoleBuffer
	case !to.Const && (to.IsNumber() || to.Kind == Pointer):
		return RoleOut
	}
	return RoleOther
}

func standardRole(f Function, p Param, t Type) Role {
	bytes := t.Elem != nil && t.Elem.IsByte()
	readOnly := t.Const || p.Type.Kind != Reference
	switch {
	case t.Name == "filesystem::path", t.Name == "string" && bytes && readOnly && isPath(f, p):
		return RolePath
	case t.Name == "string_view" || t.Name == "span":
		if isPath(f, p) {
			return RolePath
		}
		return RoleView
	case (t.Name == "string" || t.Name == "vector") && bytes:
		return RoleContainer
	case t.Name == "function":
		return RoleCallback
	}
	return RoleOther
}

// isText allows for libraries whose own character type is unsigned.
func isText(p Param) bool {
	to := p.Type.Elem
	if to.Kind == Char {
		return !p.Array
	}
	return to.IsByte() && to.Const && len(to.Aliases) > 0 && Split(to.Aliases[0]).Last() == "char" && !Split(to.Aliases[0]).Any(Vocab("u unsigned")) ||
		to.IsByte() && to.Const && Split(p.Name).Any(textWords) && !p.Array
}

func isPath(f Function, p Param) bool {
	words := Split(p.Name + " " + strings.Join(p.Type.Aliases, " "))
	if words.Any(pathWords) {
		return !words.Any(notPaths)
	}
	vague := p.Name == "" || slices.Contains([]string{"name", "fn", "f", "url", "uri"}, strings.ToLower(p.Name))
	// Parameters get their roles in order, and only the first vague one is the path.
	taken := slices.ContainsFunc(f.Params, func(q Param) bool { return q.Role == RolePath || q.Role == RoleString })
	name := Split(f.Base())
	return vague && !taken && (name.Any(fileWords) || strings.HasSuffix(name.Last(), "open"))
}
