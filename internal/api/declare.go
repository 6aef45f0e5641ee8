package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// unit turns the declarations of one translation unit into functions and types.
type unit struct {
	typeTable
	cxx      bool
	public   map[string]bool
	includes func(file string, root int) []string
	root     int // which of the source's #include lines is being read

	scopes    map[string]string // a namespace's or class's qualified name, by node id
	unnamed   map[string]*node  // structs and enums that wait for a typedef to name them
	records   map[string]declaration
	enums     map[string][]string
	constants map[string]string
	functions []declaration
	bodies    map[string]bool // by symbol
}

// declaration is a node and the place where it stands.
type declaration struct {
	*node
	place
	root int
}

type place struct {
	namespace, class string
	hidden           bool // not for the library's users
	template         bool
}

func (p place) scope() string { return cmp.Or(p.class, p.namespace) }

func qualify(scope, name string) string {
	if scope == "" {
		return name
	}
	return scope + "::" + name
}

var privateNamespaces = Vocab("detail details internal internals impl priv private")

func (u *unit) walk(n *node, at place) {
	switch n.kind {
	case "NamespaceDecl":
		at.namespace = qualify(at.namespace, n.name)
		at.hidden = at.hidden || n.name == "" || Split(n.name).Any(privateNamespaces)
		u.scopes[n.id] = at.namespace
		if n.flags["isInline"] && !slices.Contains(u.inline, at.namespace) {
			u.inline = append(u.inline, at.namespace)
		}
		fallthrough
	case "TranslationUnitDecl", "LinkageSpecDecl":
		for _, c := range n.inner {
			u.walk(c, at)
		}
	case "FunctionTemplateDecl", "ClassTemplateDecl":
		at.template = true
		// The pattern comes first, and its instantiations after.
		if i := slices.IndexFunc(n.inner, func(c *node) bool { return functionKinds[c.kind] || c.kind == "CXXRecordDecl" }); i >= 0 {
			u.walk(n.inner[i], at)
		}
	case "FriendDecl":
		if f := n.child("FunctionDecl"); f != nil {
			f.owner = ""
			u.walk(f, at)
		}
	case "TypedefDecl", "TypeAliasDecl":
		u.typedef(n, at)
	case "RecordDecl", "CXXRecordDecl", "EnumDecl":
		for _, c := range n.inner {
			if c.kind == "EnumConstantDecl" && u.public[n.at.file] && !at.hidden && !n.flags["scopedEnumTag"] {
				u.constants[qualify(at.scope(), c.name)] = n.at.file
			}
		}
		switch {
		case n.flags["isImplicit"]:
		case n.name == "":
			u.unnamed[n.id] = n
		default:
			u.tag(n, n.name, cmp.Or(n.tag, "enum"), at)
		}
	default:
		if functionKinds[n.kind] {
			u.function(n, at)
		}
	}
}

func (u *unit) typedef(n *node, at place) {
	if index, ok := strings.CutPrefix(n.name, rootMarker); ok && n.at.file == "<stdin>" {
		u.root, _ = strconv.Atoi(index)
		return
	}
	def := typedef{n.typ, at.scope()}
	for t := n; len(t.inner) > 0; {
		t = t.inner[0]
		if target := u.unnamed[t.target]; target != nil {
			delete(u.unnamed, t.target)
			u.tag(target, n.name, "", at)
			def.text = ""
		}
	}
	name := qualify(at.scope(), n.name)
	if _, repeated := u.typedefs[name]; !repeated {
		u.typedefs[name] = def
	}
}

// tag notes a struct, union, class or enum, and walks its members.
func (u *unit) tag(n *node, name, keyword string, at place) {
	scope := at.scope()
	if outer, ok := u.scopes[n.owner]; ok {
		scope = outer
	} else if n.owner != "" || !u.cxx {
		scope = ""
	}
	name = qualify(scope, name)
	if n.kind == "EnumDecl" {
		u.tags[name] = Type{Kind: Enum, Name: name, Tag: keyword}
		if n.flags["scopedEnumTag"] {
			scope = name
		}
		for _, c := range n.inner {
			if c.kind == "EnumConstantDecl" {
				u.enums[name] = append(u.enums[name], qualify(scope, c.name))
			}
		}
		return
	}
	u.tags[name] = Type{Kind: Struct, Name: name, Tag: keyword}
	u.scopes[n.id] = name
	// A nested class that is defined outside its parent keeps the access it was declared with.
	at.hidden = at.hidden || u.records[name].hidden
	if n.flags["completeDefinition"] || u.records[name].node == nil {
		u.records[name] = declaration{n, at, u.root}
	}
	at.class = name
	for c, open := range n.members {
		member := at
		member.hidden = at.hidden || !open && c.kind != "FriendDecl"
		u.walk(c, member)
	}
}

// members yields each member of a class, and whether it is public.
func (n *node) members(yield func(*node, bool) bool) {
	open := n.tag != "class"
	for _, c := range n.inner {
		if c.kind == "AccessSpecDecl" {
			open = c.access == "public"
		} else if !yield(c, open) {
			return
		}
	}
}

func (u *unit) function(n *node, at place) {
	if n.child("CompoundStmt") != nil || n.child("CXXTryStmt") != nil || n.flags["explicitlyDefaulted"] {
		u.bodies[n.symbol] = true
		n.flags["inline"] = true
	}
	// A definition outside its class says nothing of who may call it.
	if u.public[n.at.file] && !at.hidden && n.owner == "" && !n.flags["isImplicit"] && !n.flags["explicitlyDeleted"] {
		u.functions = append(u.functions, declaration{n, at, u.root})
	}
}

// longestDoc keeps a file's opening essay out of the cache.
const longestDoc = 2000

func (u *unit) describe(d declaration) Function {
	f := Function{
		Symbol: d.symbol, Header: d.at.file, Line: d.at.line, Includes: u.includes(d.at.file, d.root),
		CXX: u.cxx, Template: d.template, Variadic: d.flags["variadic"],
		Inline:  d.flags["inline"] || d.template || u.bodies[d.symbol] && d.symbol != "",
		Virtual: d.isVirtual(), Pure: d.flags["pure"],
		Constructor: d.kind == "CXXConstructorDecl", Destructor: d.kind == "CXXDestructorDecl",
		Deprecated: d.child("DeprecatedAttr") != nil,
	}
	name := d.name
	if f.Constructor || f.Destructor {
		name = arguments.ReplaceAllString(name, "")
	}
	f.Name = qualify(d.namespace, name)
	if d.kind != "FunctionDecl" {
		f.Name, f.Class = qualify(d.class, name), d.class
		f.Static = d.storage == "static" || strings.HasPrefix(name, "operator new") || strings.HasPrefix(name, "operator delete")
	}
	if f.Template {
		f.Symbol = ""
	}
	if comment := d.child("FullComment"); comment != nil {
		f.Doc = strings.ToValidUTF8(comment.doc[:min(len(comment.doc), longestDoc)], "")
	}
	// A function declared through a typedef has its signature only in the desugared type.
	if f.Returns, f.Const = u.returned(d.typ, d.scope()); f.Returns.Kind == Unknown && d.desugared != "" {
		f.Returns, f.Const = u.returned(d.desugared, d.scope())
	}
	for _, c := range d.inner {
		if c.kind == "ParmVarDecl" {
			p := Param{Name: c.name, Type: u.typeOf(c, d.scope()), Optional: c.flags["init"]}
			// The dump shows an array as a pointer, but its brackets still follow the name.
			p.Array = p.Type.Kind == Pointer && p.Type.Elem.Kind != Func && !p.Optional && c.end.offset > c.at.offset
			f.Params = append(f.Params, p)
		}
	}
	return f
}

func (u *unit) typeOf(n *node, scope string) Type {
	t := u.resolve(n.typ, scope)
	if t.Kind == Unknown && n.desugared != "" {
		t = u.resolve(n.desugared, scope)
		t.Spelling = n.typ
	}
	return t
}

// keep copies into a the records and enums that t leads to.
func (u *unit) keep(a *API, t Type) {
	if t.Elem != nil {
		u.keep(a, *t.Elem)
	}
	if _, kept := a.Enums[t.Name]; t.Kind == Enum && !kept {
		a.Enums[t.Name] = u.enums[t.Name]
	}
	d := u.records[t.Name]
	if _, kept := a.Records[t.Name]; t.Kind != Struct || kept || d.node == nil || !d.flags["completeDefinition"] || d.template || d.hidden {
		return
	}
	r := Record{Includes: u.includes(d.at.file, d.root), Plain: !u.cxx || d.flags["isAggregate"], Union: d.tag == "union", Abstract: d.flags["isAbstract"]}
	r.Creates = !u.cxx || d.flags["defaultCtor"] && !r.Abstract
	r.Deletes = u.cxx && !r.Abstract
	for c, open := range d.members {
		if c.kind == "CXXDestructorDecl" {
			r.Deletes = (open || c.flags["isImplicit"]) && !c.flags["explicitlyDeleted"] && (!r.Abstract || c.isVirtual())
		}
		switch {
		case c.kind == "FieldDecl" && open:
			r.Fields = append(r.Fields, Field{c.name, u.typeOf(c, t.Name)})
		case c.flags["isImplicit"] && !c.flags["explicitlyDeleted"]:
		case c.kind == "CXXDestructorDecl", c.kind == "CXXConstructorDecl" && !slices.ContainsFunc(c.inner, required):
			r.Creates = r.Creates && open && !c.flags["explicitlyDeleted"]
		}
	}
	a.Records[t.Name] = r
	for _, field := range r.Fields {
		u.keep(a, field.Type)
	}
}

func (n *node) isVirtual() bool {
	return n.flags["virtual"] || n.flags["pure"] || n.child("OverrideAttr") != nil || n.child("FinalAttr") != nil
}

func required(n *node) bool { return n.kind == "ParmVarDecl" && !n.flags["init"] }

// addTo adds the unit's functions, less those that a already has.
func (u *unit) addTo(a *API) {
	// An inline C function is the same function when its header is read as C++.
	key := func(f Function) string {
		if f.Inline && f.Class == "" || f.Template {
			return f.Name + " " + f.Header + ":" + strconv.Itoa(f.Line)
		}
		return f.Symbol
	}
	known := map[string]bool{}
	for _, f := range a.Functions {
		known[key(f)], known[cmp.Or(f.Symbol, key(f))] = true, true
	}
	for _, d := range u.functions {
		f := u.describe(d)
		if known[key(f)] || known[f.Symbol] {
			continue
		}
		known[key(f)], known[cmp.Or(f.Symbol, key(f))] = true, true
		a.Functions = append(a.Functions, f)
		u.keep(a, f.Returns)
		u.keep(a, u.tags[f.Class])
		for _, p := range f.Params {
			u.keep(a, p.Type)
		}
	}
}
