package codemap

import "anvil/internal/source"

// kin is a set of files that belong together, as far as names can tell.
type kin struct {
	role         role
	folder, word string
}

// anywhere stands for a folder in a kin that spans the tree. No path begins with a slash.
const anywhere = "/"

// placeBesideKin puts each new file in the existing module where it plainly belongs.
func (m *mapper) placeBesideKin(roles []role) {
	if len(m.modules) == 0 {
		return
	}
	sources := partners{}
	for i, f := range m.tree.Files {
		if roles[i] == product {
			sources.add(f.Path)
		}
	}
	lines, byUnit, votes := make([]int, len(m.modules)), map[[2]string]int{}, map[kin]map[int]int{}
	for i, f := range m.tree.Files {
		owner := m.owner[i]
		if owner == unmapped {
			continue
		}
		lines[owner] += Lines([]source.File{f})
		if roles[i] == product {
			byUnit[sources.unitKey(f.Path)] = owner
		}
		for _, k := range kinOf(f.Path, roles[i]) {
			// Code that a person brought into scope draws in its own folder only.
			if k.role != product && m.modules[owner].InScope() && (k.folder == anywhere || languageOf(f) == "") {
				continue
			}
			if votes[k] == nil {
				votes[k] = map[int]int{}
			}
			votes[k][owner]++
		}
	}
	for i, f := range m.tree.Files {
		if m.owner[i] != unmapped {
			continue
		}
		unit := sources.unitKey(f.Path)
		if owner, ok := byUnit[unit]; ok && roles[i] == product {
			m.give(i, owner)
			continue
		}
		for _, k := range kinOf(f.Path, roles[i]) {
			if len(votes[k]) == 0 || k.role == product && len(votes[k]) > 1 {
				continue
			}
			owner := commonest(votes[k])
			if k.role == product && !m.welcomes(owner, k, votes[k][owner], lines[owner], f) {
				continue
			}
			m.give(i, owner)
			if k.role == product {
				lines[owner] += f.Lines
				byUnit[unit] = owner
			}
			break
		}
	}
}

// welcomes keeps modules to one sitting, and new code in sight: it joins a module that is out
// of scope only when that holds the whole of a folder with several files.
func (m *mapper) welcomes(module int, k kin, members, lines int, f source.File) bool {
	if !m.modules[module].InScope() {
		return k.word == "" && k.folder != "" && members > 1
	}
	return fits(lines, f.Lines) && (k.word != "" || members > 1 || f.Lines < minLines)
}

// kinOf lists a file's kin, nearest first.
func kinOf(file string, r role) []kin {
	folder := folderOf(file)
	if r != product {
		return []kin{{r, folder, ""}, {r, anywhere, ""}}
	}
	if name := words(stemOf(file)); len(name) > 0 {
		return []kin{{r, folder, name[0]}, {r, folder, ""}}
	}
	return []kin{{r, folder, ""}}
}
