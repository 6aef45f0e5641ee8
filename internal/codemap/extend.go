package codemap

import (
	"maps"
	"slices"

	"anvil/internal/record"
	"anvil/internal/source"
)

// Changes is what Extend did to a map.
type Changes struct {
	Added   []string // new modules
	Dropped []string // modules with no file left
	Placed  int      // files mapped for the first time, in old modules or new
	Renamed int      // files followed to a new path
	Removed int      // entries that matched nothing
}

// mapper holds a map while it is extended.
type mapper struct {
	tree    *source.Tree
	modules []record.Module
	owner   []int            // by file; unmapped if none
	gained  map[int][]string // files that a module has yet to list
	changes Changes
}

const unmapped = -1

// Extend maps every unmapped file, and keeps the names, tags, notes, scope and order that are
// there. It follows renames (old path to new) and drops entries that match nothing. A module
// with no file left is dropped too, unless it has a note: then it stays just as it was.
func Extend(tree *source.Tree, target string, modules []record.Module, patterns []record.Pattern, renames map[string]string) ([]record.Module, Changes, error) {
	m := &mapper{tree: tree, modules: slices.Clone(modules), owner: make([]int, len(tree.Files)), gained: map[int][]string{}}
	for i := range m.modules {
		m.modules[i].Paths = slices.Clone(m.modules[i].Paths)
	}
	owners := record.NewOwners(modules)
	live := m.findOwners(owners)
	m.follow(owners, renames, live)
	if slices.Contains(m.owner, unmapped) {
		if err := m.mapNewFiles(target, patterns); err != nil {
			return nil, Changes{}, err
		}
	}
	return m.rewrite(live), m.changes, nil
}

// findOwners returns the entries that match a file.
func (m *mapper) findOwners(owners *record.Owners) map[record.PathEntry]bool {
	live := map[record.PathEntry]bool{}
	for i, f := range m.tree.Files {
		m.owner[i] = unmapped
		for _, claim := range slices.Backward(owners.Claims(f.Path)) {
			m.owner[i], live[claim] = claim.Module, true
		}
	}
	return live
}

// follow keeps a renamed file in its module, unless an entry already claims the new path.
func (m *mapper) follow(owners *record.Owners, renames map[string]string, live map[record.PathEntry]bool) {
	formerly := make(map[string]string, len(renames))
	for _, old := range slices.Sorted(maps.Keys(renames)) {
		formerly[renames[old]] = old
	}
	for i, f := range m.tree.Files {
		old, renamed := formerly[f.Path]
		if !renamed || m.owner[i] != unmapped {
			continue
		}
		claims := owners.Claims(old)
		if len(claims) == 0 {
			continue
		}
		claim := claims[0]
		m.changes.Renamed++
		if entry := &m.modules[claim.Module].Paths[claim.Path]; *entry == old && !live[claim] {
			*entry, live[claim], m.owner[i] = fileEntry(f.Path), true, claim.Module
		} else {
			m.give(i, claim.Module)
		}
	}
}

func (m *mapper) give(file, module int) {
	m.owner[file] = module
	m.gained[module] = append(m.gained[module], m.tree.Files[file].Path)
}

func (m *mapper) mapNewFiles(target string, patterns []record.Pattern) error {
	roles, err := classify(m.tree, target)
	if err != nil {
		return err
	}
	for _, owner := range m.owner {
		if owner == unmapped {
			m.changes.Placed++
		}
	}
	m.placeBesideKin(roles)
	rest := map[role][]source.File{}
	for i, f := range m.tree.Files {
		if m.owner[i] == unmapped {
			rest[roles[i]] = append(rest[roles[i]], f)
		}
	}
	code, err := readCode(m.tree, rest[product], patterns)
	if err != nil {
		return err
	}
	// Thousands of lines of constants would make a module look big, and leave nothing to read.
	if slices.ContainsFunc(code, func(f *codeFile) bool { return !f.table }) {
		for _, f := range code {
			if f.table {
				rest[assets] = append(rest[assets], f.File)
			}
		}
		code = slices.DeleteFunc(code, func(f *codeFile) bool { return f.table })
	}
	m.proposeAll(target, code, rest, patterns)
	return nil
}

func (m *mapper) proposeAll(target string, code []*codeFile, rest map[role][]source.File, patterns []record.Pattern) {
	names := &namer{target: target, taken: map[string]bool{}, next: map[string]int{}}
	for _, module := range m.modules {
		names.taken[module.Name] = true
	}
	// Side modules are named first, so that "tests" and "docs" always mean the same.
	sideNames := map[role]string{}
	for _, r := range sideRoles {
		if len(rest[r]) > 0 {
			sideNames[r] = names.claim(string(r))
		}
	}
	groups := divide("", makeUnits(code))
	for i, name := range names.name(groups) {
		scanned := groups[i].files()
		files := make([]source.File, len(scanned))
		for i, f := range scanned {
			files[i] = f.File
		}
		m.propose(record.Module{Name: name, Patterns: tags(scanned, patterns)}, files)
	}
	for _, r := range slices.Sorted(maps.Keys(sideNames)) {
		m.propose(record.Module{Name: sideNames[r], OutOfScope: reasons[r], Vendored: r == vendored}, rest[r])
	}
}

func (m *mapper) propose(module record.Module, files []source.File) {
	for _, f := range files {
		m.gained[len(m.modules)] = append(m.gained[len(m.modules)], f.Path)
	}
	m.modules = append(m.modules, module)
	m.changes.Added = append(m.changes.Added, module.Name)
}

// rewrite gives each module its live entries, then its new ones.
func (m *mapper) rewrite(live map[record.PathEntry]bool) []record.Module {
	writer := newPathWriter(m.tree)
	var modules []record.Module
	for i, module := range m.modules {
		var paths []string
		for p, entry := range module.Paths {
			if live[record.PathEntry{Module: i, Path: p}] {
				paths = append(paths, entry)
			}
		}
		dead := len(module.Paths) - len(paths)
		paths = append(paths, writer.entries(m.gained[i])...)
		switch {
		case len(paths) > 0:
			m.changes.Removed += dead
			module.Paths = paths
			modules = append(modules, module)
		case module.Note != "":
			modules = append(modules, module)
		default:
			m.changes.Removed += dead
			m.changes.Dropped = append(m.changes.Dropped, module.Name)
		}
	}
	return modules
}
