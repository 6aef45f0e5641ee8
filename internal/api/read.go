package api

import (
	"context"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
)

// Clang runs clang in the sandbox with the target's include paths and macros
// already added, reading the source from stdin. ok is false when the source does
// not compile. An error with no diagnostics means that clang could not run.
type Clang func(ctx context.Context, cxx bool, source string, args []string, stdout io.Writer) (diagnostics string, ok bool, err error)

var cxxExtensions = Vocab(".hpp .hh .hxx .h++ .H .ipp .tpp .tcc .inl")

// Read parses headers, given as absolute paths that the sandbox sees. A function
// is public only if its declaration is written in one of them.
func Read(ctx context.Context, clang Clang, headers []string) (*API, error) {
	r := &reader{clang: clang, public: map[string]bool{}, read: map[string]bool{}, alone: map[string]bool{}, expanded: map[string]bool{}, reasons: map[string]string{}}
	var all, asC []string
	for _, h := range headers {
		if h = path.Clean(h); !r.public[h] {
			r.public[h] = true
			all = append(all, h)
			if !cxxExtensions[path.Ext(h)] {
				asC = append(asC, h)
			}
		}
	}
	a := &API{Records: map[string]Record{}, Enums: map[string][]string{}, Constants: map[string]string{}}
	if err := r.language(ctx, a, false, asC); err != nil {
		return nil, err
	}
	// C headers are read again: they may have a C++ part, or a library built as C++.
	if err := r.language(ctx, a, true, all); err != nil {
		return nil, err
	}
	for _, h := range all {
		if !r.read[h] {
			a.Failed = append(a.Failed, Failure{h, r.reasons[h]})
		}
	}
	a.assignRoles()
	return a, nil
}

type reader struct {
	clang    Clang
	public   map[string]bool
	read     map[string]bool // compiled, directly or through another header
	alone    map[string]bool // compiles after nothing but the prelude
	expanded map[string]bool // its macros are known
	reasons  map[string]string
}

// mostProbed bounds how many C++ headers are tried one by one, at up to a
// second each. Past it, Includes is longer than it need be.
const mostProbed = 16

// language reads the headers in as few groups as will compile together.
func (r *reader) language(ctx context.Context, a *API, cxx bool, headers []string) error {
	unread := slices.DeleteFunc(slices.Clone(headers), func(h string) bool { return r.read[h] })
	if len(unread) > 1 && (!cxx || len(unread) <= mostProbed) {
		hopeless, err := r.probe(ctx, cxx, unread)
		if err != nil {
			return err
		}
		headers = slices.DeleteFunc(slices.Clone(headers), func(h string) bool { return hopeless[h] })
	}
	var first, later []string
	for _, h := range headers {
		if r.alone[h] {
			first = append(first, h)
		} else {
			later = append(later, h)
		}
	}
	for pending := slices.Concat(first, later); len(pending) > 0; {
		group, err := r.settle(ctx, cxx, pending)
		if err != nil || len(group) == 0 {
			return err
		}
		if err := r.declarations(ctx, a, cxx, group); err != nil {
			return err
		}
		if err := r.macros(ctx, a, cxx, group); err != nil {
			return err
		}
		// What is left may only clash with this group.
		pending = slices.DeleteFunc(pending, func(h string) bool { return r.read[h] })
	}
	return nil
}

// declarations adds what a group of headers that compiles declares.
func (r *reader) declarations(ctx context.Context, a *API, cxx bool, group []string) error {
	out, in := io.Pipe()
	var tree *node
	parsed := make(chan error, 1)
	go func() {
		var err error
		tree, err = readDump(out, func(file string) bool { return r.public[file] })
		_, _ = io.Copy(io.Discard, out) // so that clang never blocks
		parsed <- err
	}()
	diagnostics, ok, err := r.run(ctx, cxx, groupSource(group), in, "-fparse-all-comments", "-fretain-comments-from-system-headers", "-Xclang", "-ast-dump=json")
	in.Close()
	parseErr := <-parsed
	switch {
	case err != nil:
		return err
	case !ok:
		return failure.Blocked("clang could not dump the public headers: %s", firstError(diagnostics))
	case parseErr != nil:
		return failure.Blocked("cannot read clang's dump of the public headers: %w", parseErr)
	}
	u := &unit{
		typeTable: typeTable{typedefs: map[string]typedef{}, tags: map[string]Type{}},
		cxx:       cxx, public: r.public,
		scopes: map[string]string{}, unnamed: map[string]*node{}, records: map[string]declaration{},
		enums: map[string][]string{}, bodies: map[string]bool{}, constants: a.Constants,
		includes: func(file string, root int) []string {
			switch {
			case root < 0:
				return nil
			case r.alone[file]:
				return []string{file}
			case r.alone[group[root]]:
				return []string{group[root]}
			}
			return slices.Clone(group[:root+1])
		},
		root: -1,
	}
	u.walk(tree, place{})
	u.addTo(a)
	return nil
}

var directive = regexp.MustCompile(`^(?:# \d+ "(.*)"|#(define|undef) (\w+))`)

// macros adds the names that the public headers of a group leave defined.
func (r *reader) macros(ctx context.Context, a *API, cxx bool, group []string) error {
	if !slices.ContainsFunc(group, func(h string) bool { return !r.expanded[h] }) {
		return nil
	}
	var text strings.Builder
	if _, _, err := r.run(ctx, cxx, groupSource(group), &text, "-E", "-dD"); err != nil {
		return err
	}
	file := ""
	for line := range strings.Lines(text.String()) {
		switch m := directive.FindStringSubmatch(line); {
		case m == nil:
		case m[1] != "":
			file = path.Clean(m[1])
			r.expanded[file] = true
		case m[2] == "undef":
			delete(a.Constants, m[3])
		case r.public[file]:
			a.Constants[strings.Clone(m[3])] = strings.Clone(file)
		}
	}
	return nil
}
