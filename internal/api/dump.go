package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
)

// node is the part of a declaration in clang's JSON dump that matters here.
type node struct {
	id, kind, name, symbol string
	typ, desugared         string
	tag, storage, access   string
	owner                  string // set when declared outside the class or namespace it belongs to
	target                 string // the struct or enum that a type node names
	doc                    string
	at, end                location
	flags                  map[string]bool // every key that is true, or that just has to be there
	inner                  []*node
}

type location struct {
	file   string
	line   int
	offset int // where it is spelled, which inside a macro is not where it is expanded
}

// dumpReader reads the dump by lines, since clang prints one key to a line.
// Nearly all of a C++ dump is the standard library, which a general JSON decoder
// would take many times longer to pass over. It cannot be skipped unseen: clang
// leaves out a file or line that equals the last one printed anywhere.
type dumpReader struct {
	lines         *bufio.Scanner
	key, value    []byte
	opens         bool
	includer      bool // the next "file" is the including one
	file          string
	line          int
	truncated     bool
	wantFunctions func(file string) bool
}

// readDump returns the translation unit, less bodies, the standard library's
// namespaces, and functions in files that are not wanted.
func readDump(r io.Reader, wantFunctions func(file string) bool) (*node, error) {
	d := &dumpReader{lines: bufio.NewScanner(r), wantFunctions: wantFunctions}
	d.lines.Buffer(make([]byte, 1<<20), 1<<28)
	d.next()
	unit := d.node()
	if err := d.lines.Err(); err != nil {
		return nil, err
	}
	if d.truncated || unit.kind != "TranslationUnitDecl" {
		return nil, errors.New("it is cut short, or not a syntax tree")
	}
	return unit, nil
}

// next moves to the next member, and is false at the end of the enclosing object or array.
func (d *dumpReader) next() bool {
	if d.truncated || !d.lines.Scan() {
		d.truncated, d.opens = true, false
		return false
	}
	text := bytes.TrimSuffix(bytes.TrimSpace(d.lines.Bytes()), []byte(","))
	d.key, d.value, d.opens = nil, text, false
	if len(text) == 0 {
		return true
	}
	if text[0] == '"' {
		if key, value, ok := bytes.Cut(text[1:], []byte(`": `)); ok {
			d.key, d.value = key, value
		}
	}
	d.opens = len(d.value) == 1 && (d.value[0] == '{' || d.value[0] == '[')
	switch string(d.key) {
	case "file":
		if !d.includer {
			d.file = path.Clean(d.text())
		}
	case "line":
		d.line = d.number()
	}
	d.includer = string(d.key) == "includedFrom"
	return text[0] != '}' && text[0] != ']'
}

func (d *dumpReader) text() string {
	var s string
	_ = json.Unmarshal(d.value, &s) // a value of another type reads as empty
	return s
}

func (d *dumpReader) number() int {
	n, _ := strconv.Atoi(string(d.value))
	return n
}

// rest calls visit on every member, however deep, up to the end of the enclosing value.
func (d *dumpReader) rest(visit func()) {
	for depth := 1; depth > 0 && !d.truncated; {
		if !d.next() {
			depth--
			continue
		}
		visit()
		if d.opens {
			depth++
		}
	}
}

func (d *dumpReader) skipRest() { d.rest(func() {}) }

// location ends on the place of expansion, which clang prints after that of spelling.
func (d *dumpReader) location() location {
	offset := -1
	d.rest(func() {
		if offset < 0 && string(d.key) == "offset" {
			offset = d.number()
		}
	})
	return location{d.file, d.line, offset}
}

var (
	functionKinds = Vocab("FunctionDecl CXXMethodDecl CXXConstructorDecl CXXDestructorDecl CXXConversionDecl")
	enteredKinds  = Vocab(`TranslationUnitDecl NamespaceDecl LinkageSpecDecl RecordDecl CXXRecordDecl EnumDecl
		EnumConstantDecl FieldDecl ParmVarDecl TypedefDecl TypeAliasDecl AccessSpecDecl FriendDecl
		FunctionTemplateDecl ClassTemplateDecl ElaboratedType RecordType EnumType`)
)

func (d *dumpReader) node() *node {
	n := &node{flags: map[string]bool{}}
	for d.next() {
		if d.opens {
			d.nested(n)
		} else {
			d.scalar(n)
		}
		switch {
		case n.kind == "FullComment":
			n.doc = d.comment()
			return n
		case n.kind != "" && !enteredKinds[n.kind] && !functionKinds[n.kind],
			n.kind == "NamespaceDecl" && (n.name == "std" || strings.HasPrefix(n.name, "__")),
			n.kind == "FunctionDecl" && n.symbol != "" && !n.flags["previousDecl"] && !d.wantFunctions(n.at.file):
			d.skipRest()
			return n
		}
	}
	return n
}

func (d *dumpReader) scalar(n *node) {
	switch string(d.key) {
	case "id":
		n.id = d.text()
	case "kind":
		n.kind = d.text()
	case "name":
		n.name = d.text()
	case "mangledName":
		n.symbol = d.text()
	case "tagUsed":
		n.tag = d.text()
	case "storageClass":
		n.storage = d.text()
	case "access":
		n.access = d.text()
	case "parentDeclContextId":
		n.owner = d.text()
	case "init", "previousDecl", "scopedEnumTag", "explicitlyDefaulted":
		n.flags[string(d.key)] = true
		n.flags["explicitlyDeleted"] = d.text() == "deleted" || n.flags["explicitlyDeleted"]
	default:
		if string(d.value) == "true" {
			n.flags[string(d.key)] = true
		}
	}
}

func (d *dumpReader) nested(n *node) {
	switch string(d.key) {
	case "loc":
		n.at = d.location()
	case "range":
		for d.next() {
			if d.opens {
				n.end = d.location()
			}
		}
	case "type":
		d.rest(func() {
			switch string(d.key) {
			case "qualType":
				n.typ = d.text()
			case "desugaredQualType":
				n.desugared = d.text()
			}
		})
	case "decl":
		d.rest(func() {
			if string(d.key) == "id" {
				n.target = d.text()
			}
		})
	case "definitionData":
		section := ""
		d.rest(func() {
			switch key := string(d.key); {
			case d.opens:
				section = key
			case key == "isAbstract", key == "isAggregate":
				n.flags[key] = true
			case key == "exists":
				n.flags[section] = true
			}
		})
	case "inner":
		for d.next() {
			if d.opens {
				n.inner = append(n.inner, d.node())
			}
		}
	default:
		d.skipRest()
	}
}

func (d *dumpReader) comment() string {
	var words []string
	d.rest(func() {
		if key := string(d.key); key == "text" || key == "param" || key == "" && bytes.HasPrefix(d.value, []byte(`"`)) {
			words = append(words, strings.Fields(d.text())...)
		}
	})
	return strings.Join(words, " ")
}

// child returns the first inner node of that kind, or nil.
func (n *node) child(kind string) *node {
	for _, c := range n.inner {
		if c.kind == kind {
			return c
		}
	}
	return nil
}
