package harness

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

// library is the part of an API that can be called, and what its names say of lifetimes.
type library struct {
	*api.API
	functions []*function
	slugs     map[string]int
	names     map[string]bool        // what a variable must not be called
	takers    map[string][]*function // by the handle that they take, or take the address of
	makers    map[string][]*function // by the writable handle that they give out
	factories map[string][]*function // by the struct that they make from no arguments
	ok        map[string]string      // okConstant's answers, by header
}

func newLibrary(a *api.API, defined func(string) bool) *library {
	lib := &library{API: a, slugs: map[string]int{}, takers: map[string][]*function{}, makers: map[string][]*function{}, factories: map[string][]*function{}, ok: map[string]string{}, names: map[string]bool{}}
	for name := range a.Constants {
		lib.names[name] = true
	}
	for _, declared := range a.Functions {
		if declared.Template || declared.Destructor || !declared.Inline && !declared.Pure && !defined(declared.Symbol) {
			continue
		}
		f := newFunction(declared)
		if c, steps := lib.cursorOf(declared); steps {
			f.cursor = &c
		}
		lib.functions = append(lib.functions, f)
		if !f.CXX {
			lib.slugs[slug(f.Name)]++
		}
		lib.reserve(f.Returns)
		lib.names[strings.Split(f.Name, "::")[0]] = true
		if made, _ := f.product(); f.isFactory() {
			lib.factories[made.Name] = append(lib.factories[made.Name], f)
		}
		if writableHandle(f.Returns) {
			lib.makers[f.Returns.Handle()] = append(lib.makers[f.Returns.Handle()], f)
		}
		for _, p := range f.params {
			lib.reserve(p.Type)
			h := handleOf(p)
			if h != "" && !slices.Contains(lib.takers[h], f) {
				lib.takers[h] = append(lib.takers[h], f)
			}
			if p.Role == api.RoleOut && writableHandle(*p.Type.Elem) && !f.words.Any(freeVerbs) {
				lib.makers[h] = append(lib.makers[h], f)
			}
		}
	}
	return lib
}

// reserve keeps variables from hiding the names of t.
func (lib *library) reserve(t api.Type) {
	for _, alias := range t.Aliases {
		lib.names[alias] = true
	}
	if t.Elem != nil {
		lib.reserve(*t.Elem)
	}
}

func writableHandle(t api.Type) bool {
	return t.Kind == api.Pointer && t.Handle() != "" && !t.Elem.Const
}

func handleOf(p api.Param) string {
	switch p.Role {
	case api.RoleHandle:
		return p.Type.Handle()
	case api.RoleOut:
		return p.Type.Elem.Handle()
	}
	return ""
}

// typeWords are the words in every name that t goes by.
func typeWords(t api.Type) api.Words {
	all := words(api.Unqualified(t.Name) + " " + strings.Join(t.Aliases, " "))
	if t.Elem != nil {
		all = append(all, typeWords(*t.Elem)...)
	}
	return all
}

func vocabOf(lists ...api.Words) api.Vocabulary {
	return api.Vocab(strings.Join(slices.Concat(lists...), " "))
}

// strays counts the words of f's name that neither the verbs nor the context explain.
func (f *function) strays(verbs api.Vocabulary, context ...api.Words) int {
	return len(f.words.Without(verbs).Without(vocabOf(context...)))
}

// sibling finds the candidate whose name is best explained, within slack stray words.
func sibling(candidates []*function, slack int, strays func(*function) (int, bool)) *function {
	var best *function
	for _, f := range candidates {
		if n, fits := strays(f); fits && n <= slack && !f.Deprecated && !f.Variadic {
			best, slack = f, n-1
		}
	}
	return best
}

// destructor finds what undoes maker's work on a handle of type t. inPlace is for
// a struct that the harness holds itself, which must not be passed to free.
func (lib *library) destructor(t api.Type, maker *function, inPlace bool) *function {
	h := t.Handle()
	verbs := []api.Vocabulary{api.Vocab("unref decref put"), api.Vocab("free destroy delete dispose"), freeVerbs}
	switch _, complete := lib.Records[h]; {
	case inPlace && len(lib.makers[h]) > 0:
		verbs = []api.Vocabulary{finishVerbs}
	case inPlace:
		verbs = append(verbs, finishVerbs)
	case slices.Contains(maker.words, "open"):
		verbs = append([]api.Vocabulary{api.Vocab("close")}, verbs...)
	case !complete:
		verbs = append(verbs, finishVerbs)
	}
	for slack := range 2 {
		for _, v := range verbs {
			found := sibling(lib.takers[h], slack, func(f *function) (int, bool) {
				eligible := f.Class == "" || slack == 0 && !inPlace && lib.disposes(f, maker)
				fits := f.words.Any(v) && eligible && (maker.CXX || !f.CXX) && !slices.ContainsFunc(f.params, func(p api.Param) bool {
					if handleOf(p) == h {
						return inPlace && p.Role == api.RoleOut
					}
					// Beside the handle it may take the maker's own context, or somewhere to put an error.
					context := p.Role == api.RoleHandle && slices.Contains(lib.takers[handleOf(p)], maker) && len(lib.makers[h]) > 0 && !slices.Contains(lib.takers[h], maker)
					return !context && (p.Role != api.RoleOut || !p.Type.Elem.IsNumber())
				})
				return f.strays(v, typeWords(t), maker.words), fits
			})
			if found != nil {
				return found
			}
		}
	}
	return nil
}

// kinds counts the ways to make a handle from nothing but at most params arguments.
func (lib *library) kinds(t api.Type, params int) int {
	return len(slices.DeleteFunc(slices.Clone(lib.makers[t.Handle()]), func(f *function) bool {
		return len(f.params) > params || len(f.handles()) > 0 || !f.words.Any(createVerbs)
	}))
}

// deallocator finds the library's own free(void *).
func (lib *library) deallocator(maker *function) *function {
	verbs := api.Vocab("free buffer image string")
	return sibling(lib.functions, 0, func(f *function) (int, bool) {
		fits := slices.Contains(f.words, "free") && len(f.params) == 1 && (maker.CXX || !f.CXX)
		if fits {
			p := f.params[0]
			fits = p.Role == api.RoleBuffer && p.Type.Elem.Kind == api.Void || p.Role == api.RoleString && slices.Contains(f.words, "string") && maker.Returns.Spelling == p.Type.Spelling
		}
		return f.strays(verbs, maker.words, words(path.Base(maker.Header))), fits
	})
}

var (
	createVerbs = api.Vocab("new create alloc init initialize initialise make")
	yieldVerbs  = api.Vocab(`open dup duplicate strdup clone copy compile encode escape unescape quote unquote convert expand print
		serialize serialise stringify dump render compress to from extract normalize finish`)
	lendVerbs = api.Vocab("get find lookup peek current first last next at root parent child search skip intern")

	saysBorrowed = regexp.MustCompile(`(?i)borrow|owned by|belongs to|(not|n't|never) (to )?(be )?(free|release|delete)|valid (until|as long|while|for the life)|static(ally)? (buffer|storage|alloc)|points? into`)
	callersOwn   = regexp.MustCompile(`(?i)(owned by|belongs to) (the )?(caller|user|application|you)`)
	saysOwned    = regexp.MustCompile(`(?i)\bfree|\breleas|new reference|malloc|caller owns|newly.allocated`)
)

type ownership int

const (
	doubtful ownership = iota
	borrowed
	owned
)

// owner says whether the caller of f must release a pointer of type t that f gives out.
func (lib *library) owner(f *function, t api.Type, throughParameter bool) ownership {
	h := t.Handle()
	lends := f.words.Any(lendVerbs)
	switch {
	case t.Elem.Const, saysBorrowed.MatchString(callersOwn.ReplaceAllString(f.Doc, "")):
		return borrowed
	case h != "" && slices.ContainsFunc(f.handles(), func(p api.Param) bool { return handleOf(p) == h }):
		return doubtful // it may be that handle, or a part of it
	case lends && throughParameter && typeWords(t).Any(api.Vocab("handle ref")):
		if d := lib.destructor(t, f, false); d != nil && d.words.Any(api.Vocab("release unref")) {
			return owned // a counted reference
		}
	case !lends && (f.reads() || f.words.Any(createVerbs) || f.words.Any(yieldVerbs)):
		return owned
	case h != "" && !lends && len(f.handles()) == 0:
		return owned // nothing else could own it
	}
	if h != "" && lib.destructor(t, f, false) == nil && !saysOwned.MatchString(f.Doc) {
		return borrowed
	}
	return doubtful
}

// initialisers lists what may prepare a handle of type t for user, best named first.
func (lib *library) initialisers(t api.Type, user *function) []*function {
	h := t.Handle()
	verbs := api.Vocab("set default defaults new create alloc init initialize initialise make options parameters params config")
	if user.reads() {
		maps.Copy(verbs, api.Vocab("decoder decompress reader parser"))
	}
	strays := func(f *function) int { return f.strays(verbs, typeWords(t), user.words) }
	candidates := slices.DeleteFunc(slices.Concat(lib.makers[h], lib.takers[h]), func(f *function) bool {
		makes := slices.Contains(lib.makers[h], f)
		named := f.words.Any(createVerbs) || !makes && f.words.Any(api.Vocab("default defaults"))
		return !named || f == user || f.Variadic || f.Deprecated || f.Class != "" && (f.Class != h || !f.Static) || f.CXX && !user.CXX || strays(f) > 0 ||
			makes && slices.ContainsFunc(f.handles(), func(p api.Param) bool { return handleOf(p) == h }) ||
			!makes && handleOf(f.params[0]) != h
	})
	slices.SortStableFunc(candidates, func(x, y *function) int { return cmp.Compare(len(x.params), len(y.params)) })
	return candidates
}
