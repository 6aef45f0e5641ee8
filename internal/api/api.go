// Package api reads what a C or C++ library's public headers declare, as the
// compiler sees it, and writes the guards that check calls into them.
package api

import (
	"regexp"
	"strings"
)

// Prelude is included ahead of the library's headers, many of which take it for granted.
const Prelude = "#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n"

// API is everything that a set of public headers declares.
//
// A C header with no extern "C" may belong to a library built as either
// language, so its functions are listed once under each symbol.
type API struct {
	Functions []Function
	Failed    []Failure
	Records   map[string]Record   // by Type.Name; complete types that the functions mention
	Enums     map[string][]string // by Type.Name; the qualified enumerators, in order
	// Constants has the headers' macros and enumerators, each with the header that defines it.
	Constants map[string]string
}

// Failure is a header that compiles neither alone nor after the others.
type Failure struct {
	Header string
	Reason string // the compiler's first error
}

// Function is one public function, method, constructor or destructor.
type Function struct {
	Name     string // qualified, without parameters
	Symbol   string // as linked; empty for a template
	Header   string
	Line     int
	Includes []string // what to include, in order, after Prelude
	Params   []Param
	Returns  Type

	Class string `json:",omitempty"` // the class that it is a member of
	Doc   string `json:",omitempty"` // the comment that the compiler attaches to it

	CXX         bool `json:",omitempty"`
	Inline      bool `json:",omitempty"` // its body is in a header
	Variadic    bool `json:",omitempty"`
	Virtual     bool `json:",omitempty"`
	Pure        bool `json:",omitempty"` // virtual, with a body only in derived classes
	Static      bool `json:",omitempty"` // a member that has no this
	Const       bool `json:",omitempty"` // a member that leaves its object alone
	Constructor bool `json:",omitempty"`
	Destructor  bool `json:",omitempty"`
	Template    bool `json:",omitempty"` // a template, or a member of one
	Deprecated  bool `json:",omitempty"`
}

// HasThis reports whether f is called on an object.
func (f Function) HasThis() bool { return f.Class != "" && !f.Static }

// Base is f's name without its namespaces and class.
func (f Function) Base() string { return Unqualified(f.Name) }

// Unqualified drops the namespaces and classes from a name.
func Unqualified(name string) string {
	if i := strings.LastIndex(name, "::"); i >= 0 {
		return name[i+2:]
	}
	return name
}

// Param is one parameter and the part that it plays.
type Param struct {
	Name     string // empty when the header gives none
	Type     Type
	Role     Role
	Extent   *Extent `json:",omitempty"` // set for RoleSpan
	Array    bool    `json:",omitempty"` // written with brackets, so more than one element
	Optional bool    `json:",omitempty"` // has a default argument
}

// Record is a complete struct, union or class.
type Record struct {
	Includes []string // what makes it complete
	Fields   []Field  `json:",omitempty"` // the public ones
	Plain    bool     `json:",omitempty"` // an aggregate: it may be zeroed and has no constructor
	Creates  bool     `json:",omitempty"` // `T t;` compiles outside the class
	Deletes  bool     `json:",omitempty"` // `delete p` compiles outside the class, and is sound
	Union    bool     `json:",omitempty"`
	Abstract bool     `json:",omitempty"`
}

// Field is a data member.
type Field struct {
	Name string
	Type Type
}

// BySymbol finds the function that is linked under symbol.
func (a *API) BySymbol(symbol string) (Function, bool) {
	for _, f := range a.Functions {
		if f.Symbol == symbol && symbol != "" {
			return f, true
		}
	}
	return Function{}, false
}

var decoration = regexp.MustCompile(`\[abi:\w+\]|<[^<>]*>`)

// ByName finds every overload of a qualified name. Template arguments and ABI
// tags, which a symbolised stack shows, are ignored.
func (a *API) ByName(name string) []Function {
	bare := name
	for decoration.MatchString(bare) {
		bare = decoration.ReplaceAllString(bare, "")
	}
	var found []Function
	for _, f := range a.Functions {
		if f.Name == name || f.Name == bare {
			found = append(found, f)
		}
	}
	return found
}
