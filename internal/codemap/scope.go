package codemap

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"

	"anvil/internal/source"
)

// verdict is a folder's role, and the folder whose name or contents gave it.
type verdict struct {
	role     role
	root     string
	inSource bool
}

// scope decides the role of every file in a tree.
type scope struct {
	tree    *source.Tree
	name    string          // the target's, bare
	settled map[string]role // folders judged by more than their name
	folders map[string]verdict
	roles   []role // by file
}

func classify(tree *source.Tree, target string) ([]role, error) {
	s := &scope{tree: tree, name: bare(target), settled: map[string]role{}, roles: make([]role, len(tree.Files))}
	if err := s.findSubmodules(); err != nil {
		return nil, err
	}
	s.assign()
	rescued, err := s.misleadingFolders()
	if err != nil {
		return nil, err
	}
	if len(rescued) > 0 {
		for _, folder := range rescued {
			s.settled[folder] = product
		}
		s.assign()
	}
	s.setAsideScripts()
	s.setAsideFragments()
	s.keepSomething()
	s.uniteCodelessFolders()
	return s.roles, nil
}

func (s *scope) findSubmodules() error {
	if !slices.ContainsFunc(s.tree.Files, func(f source.File) bool { return f.Path == ".gitmodules" && !isLink(f) }) {
		return nil
	}
	text, err := s.tree.ReadFile(".gitmodules")
	if err != nil {
		return err
	}
	// A list that git could not read names no submodule.
	if list := config.NewModules(); list.Unmarshal(text) == nil {
		for _, m := range list.Submodules {
			s.settled[path.Clean(m.Path)] = vendored
		}
	}
	return nil
}

func (s *scope) judge(folder string) verdict {
	v, known := s.folders[folder]
	if known || folder == "" {
		return v
	}
	if v = s.judge(folderOf(folder)); v.role == product {
		name := path.Base(folder)
		r, settled := s.settled[folder]
		if !settled {
			r = folderRole(name, v.inSource)
		}
		own := bare(name) == s.name
		if own {
			r = product
		}
		v = verdict{r, folder, v.inSource || own || sourceFolders[strings.ToLower(name)]}
	} else if name := path.Base(folder); v.role == tests && folderRole(name, true) == fuzzers {
		v = verdict{role: fuzzers, root: folder}
	}
	s.folders[folder] = v
	return v
}

func (s *scope) assign() {
	s.folders = map[string]verdict{}
	ownRole := wordRole([]string{s.name})
	for i, f := range s.tree.Files {
		r := s.judge(folderOf(f.Path)).role
		if r == product {
			r = fileRole(f)
			// In a project called benchmark or test-kit, the word marks nothing.
			if r != product && languageOf(f) != "" && (r == ownRole || bare(stemOf(f.Path)) == s.name || s.isComponent(f.Path, r)) {
				r = product
			}
		}
		s.roles[i] = r
	}
}

// isComponent takes demo.c or bench.c as a part of the product when it has a header.
func (s *scope) isComponent(file string, r role) bool {
	_, declared := s.tree.File(strings.TrimSuffix(file, path.Ext(file)) + ".h")
	return declared && (r == examples || r == benchmarks)
}

var installsProgram = regexp.MustCompile(`(?im)^\s*(install\s*\(\s*TARGETS|bin_PROGRAMS\s*\+?=)|\binstall\s*:\s*true`)

// misleadingFolders finds side folders that hold the product after all: the only home of the
// project's namesake, the source behind its headers, or examples that the build installs.
func (s *scope) misleadingFolders() ([]string, error) {
	var rescued, namesakes []string
	namesakeInScope := false
	lonelyHeaders := s.headersWithoutSource()
	for i, f := range s.tree.Files {
		v, base := s.judge(folderOf(f.Path)), path.Base(f.Path)
		switch {
		case v.role == examples && !isLink(f) && folderOf(f.Path) == v.root && (base == "CMakeLists.txt" || base == "Makefile.am" || base == "meson.build"):
			text, err := s.tree.ReadFile(f.Path)
			if err != nil {
				return nil, err
			}
			if installsProgram.Match(text) {
				rescued = append(rescued, v.root)
			}
		case languageOf(f) == "" || v.role == tests || v.role == fuzzers:
		case s.roles[i] == product:
			namesakeInScope = namesakeInScope || !isHeader(f.Path) && bare(stemOf(base)) == s.name
		case v.role != product && isC(Language(base)) && bare(stemOf(base)) == s.name:
			namesakes = append(namesakes, v.root)
		case v.role != product && v.role != vendored && isC(Language(base)) && !isHeader(base) && lonelyHeaders[stemOf(base)]:
			namesakes = append(namesakes, v.root)
		}
	}
	// A folder of bindings often has a namesake too, but then the product outweighs it.
	inScope, byRoot := 0, map[string]int{}
	for i, f := range s.tree.Files {
		if lines := Lines(s.tree.Files[i : i+1]); s.roles[i] != product {
			byRoot[s.judge(folderOf(f.Path)).root] += lines
		} else if !isHeader(f.Path) {
			inScope += lines
		}
	}
	for _, root := range namesakes {
		if !namesakeInScope && byRoot[root] > inScope {
			rescued = append(rescued, root)
		}
	}
	return rescued, nil
}

func (s *scope) headersWithoutSource() map[string]bool {
	lonely := map[string]bool{}
	for i, f := range s.tree.Files {
		if s.roles[i] == product {
			stem := stemOf(f.Path)
			alone, seen := lonely[stem]
			lonely[stem] = isHeader(f.Path) && (alone || !seen)
		}
	}
	return lonely
}

// setAsideFragments knows that many languages use .inc, so one whose top folder has no other
// code is not C.
func (s *scope) setAsideFragments() {
	top := func(file string) string { return file[:strings.IndexByte(file, '/')+1] }
	hasCode := map[string]bool{}
	for i, f := range s.tree.Files {
		if s.roles[i] == product && extension(f.Path) != ".inc" {
			hasCode[top(f.Path)] = true
		}
	}
	for i, f := range s.tree.Files {
		if s.roles[i] == product && !hasCode[top(f.Path)] {
			s.roles[i] = build
		}
	}
}

var (
	scriptLanguages = set("shell python perl ruby javascript")
	nativeLanguages = set("c cpp objc asm grammar")
	programFolders  = set("bin cmd cli")
)

// setAsideScripts takes shell scripts out of scope unless they are the product, and with them
// the stray languages of a C or C++ project, which are generators or bindings.
func (s *scope) setAsideScripts() {
	everything := Lines(s.tree.Files)
	total, native, byLanguage := 0, 0, map[string]int{}
	for i, f := range s.tree.Files {
		if s.roles[i] == product {
			language := Language(f.Path)
			total += f.Lines
			byLanguage[language] += f.Lines
			if nativeLanguages[language] {
				native += f.Lines
			}
		}
	}
	for i, f := range s.tree.Files {
		language := Language(f.Path)
		if s.roles[i] != product || nativeLanguages[language] {
			continue
		}
		stray := native*5 > total*4 && byLanguage[language]*10 < total
		switch {
		case language == "shell" && byLanguage[language]*2 > everything:
		case slices.ContainsFunc(strings.Split(folderOf(f.Path), "/"), func(name string) bool { return programFolders[name] }):
		case language == "shell" || stray && scriptLanguages[language]:
			s.roles[i] = build
		case stray:
			s.roles[i] = contrib
		}
	}
}

// keepSomething brings the likeliest role into scope when no code is left there.
func (s *scope) keepSomething() {
	if slices.Contains(s.roles, product) {
		return
	}
	// Scripts are the product only when there is nothing else.
	for _, skipped := range []string{"shell", ""} {
		for _, r := range sideRoles {
			for i, f := range s.tree.Files {
				if language := languageOf(f); s.roles[i] == r && language != "" && language != skipped {
					s.roles[i] = product
				}
			}
			if slices.Contains(s.roles, product) {
				return
			}
		}
	}
}

// uniteCodelessFolders gives a subtree with nothing in scope one role, from its name or its
// commonest files, so that the record can say dir/ instead of listing them.
func (s *scope) uniteCodelessFolders() {
	mixed := map[string]bool{}
	for i, f := range s.tree.Files {
		if r := s.roles[i]; r != build && r != docs && r != assets && r != ci || s.judge(folderOf(f.Path)).role != product {
			for folder := range folders(f.Path) {
				mixed[folder] = true
			}
		}
	}
	members := map[string][]int{}
	for i, f := range s.tree.Files {
		for folder := range folders(f.Path) {
			if !mixed[folder] {
				members[folder] = append(members[folder], i)
				break
			}
		}
	}
	for folder, files := range members {
		votes := map[role]int{}
		for _, i := range files {
			votes[s.roles[i]]++
		}
		winner := cmp.Or(folderRole(path.Base(folder), false), commonest(votes))
		for _, i := range files {
			s.roles[i] = winner
		}
	}
}

// commonest returns the key with the most votes, and the least such key in a tie.
func commonest[K ~string | ~int](votes map[K]int) K {
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b K) int { return votes[a] - votes[b] })
}
