package codemap

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
)

// bond is a reason for two parts of a folder to share a module.
type bond struct {
	a, b     int
	strength float64
}

// A strong bond joins parts that could each stand alone, a weak one joins only small parts, and
// anything less is chance.
const (
	strongBond = 1.0
	weakBond   = 0.25
)

// cluster joins a folder's parts along their strongest bonds, while they fit in one sitting.
func cluster(folder string, parts []*group) []*group {
	all := &group{folder: folder, kind: whole}
	for _, p := range parts {
		all.add(p.units...)
	}
	if len(parts) == 0 {
		return nil
	} else if all.lines <= wholeLines && len(parts) > 1 {
		return []*group{all}
	}
	leader := make([]int, len(parts))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	for _, bond := range bonds(folder, parts) {
		i, j := find(bond.a), find(bond.b)
		if parts[i].lines < parts[j].lines {
			i, j = j, i
		}
		big, small := parts[i], parts[j]
		wanted := bond.strength >= strongBond || small.lines < minLines || big.lines+small.lines <= wholeLines
		if i != j && wanted && fits(big.lines, small.lines) {
			big.add(small.units...)
			leader[j] = i
		}
	}
	var groups, small []*group
	for i, p := range parts {
		switch {
		case leader[i] != i:
		case p.lines >= minLines:
			groups = append(groups, p)
		default:
			small = append(small, p)
		}
	}
	groups = gather(folder, groups, small)
	if len(groups) == 1 && len(groups[0].units) > 1 {
		return []*group{all}
	}
	return groups
}

// fits stretches the limit a little for a scrap.
func fits(lines, more int) bool {
	return lines+more <= maxLines || more < scrapLines && lines+more <= maxLines+minLines
}

// gather packs the small parts that found no home.
func gather(folder string, groups, small []*group) []*group {
	rest := &group{}
	for _, p := range small {
		rest.add(p.units...)
	}
	if len(groups) > 0 && rest.lines < scrapLines {
		slices.MinFunc(groups, func(a, b *group) int { return a.lines - b.lines }).add(rest.units...)
		return groups
	}
	if len(small) == 1 {
		return append(groups, small...)
	}
	var bin *group
	for _, p := range small {
		if bin == nil || bin.lines+p.lines > wholeLines && rest.lines >= minLines {
			bin = &group{folder: folder, kind: leftovers}
			groups = append(groups, bin)
		}
		bin.add(p.units...)
		rest.lines -= p.lines
	}
	return groups
}

// bondSums adds up the reasons for each pair. Only neighbours in a sorted list are paired, so
// that a folder of any size costs n log n.
type bondSums map[[2]int]float64

func (s bondSums) add(a, b int, strength float64) {
	if a != b {
		s[[2]int{min(a, b), max(a, b)}] += strength
	}
}

// bonds lists the pairs worth joining, strongest first.
func bonds(folder string, parts []*group) []bond {
	stems := make([]string, len(parts))
	for i, p := range parts {
		if stems[i] = p.units[0].stem; p.folder != folder {
			stems[i] = path.Base(p.folder)
		}
	}
	names := distinctiveWords(stems)
	sums := bondSums{}
	sums.addPrefixes(names)
	sums.addWords(names)
	sums.addIncludes(parts)
	var list []bond
	for pair, strength := range sums {
		if strength >= weakBond {
			list = append(list, bond{pair[0], pair[1], strength})
		}
	}
	slices.SortFunc(list, func(x, y bond) int { return cmp.Or(cmp.Compare(y.strength, x.strength), x.a-y.a, x.b-y.b) })
	return list
}

// distinctiveWords splits names into words, without a first word that most of them share.
func distinctiveWords(stems []string) [][]string {
	names, first := make([][]string, len(stems)), map[string]int{}
	for i, stem := range stems {
		if names[i] = words(stem); len(names[i]) == 0 {
			names[i] = []string{stem}
		}
		first[names[i][0]]++
	}
	for i, name := range names {
		if n := first[name[0]]; len(name) > 1 && n > 3 && n*3 > len(names)*2 {
			names[i] = name[1:]
		}
	}
	return names
}

// addPrefixes bonds names that begin alike, as gzread and gzwrite or t1 and t1_luts do.
func (s bondSums) addPrefixes(names [][]string) {
	order, joined := make([]int, len(names)), make([]string, len(names))
	for i, name := range names {
		order[i], joined[i] = i, strings.Join(name, " ")
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(joined[a], joined[b]) })
	// Letters that every name begins with are the project's prefix.
	skip := 0
	if len(order) > 3 {
		skip = commonPrefix(joined[order[0]], joined[order[len(order)-1]])
	}
	shared := func(i, j int) int {
		if i < 0 || j >= len(order) {
			return 0
		}
		return commonPrefix(joined[order[i]], joined[order[j]]) - skip
	}
	for i := 1; i < len(order); i++ {
		a, b := order[i-1], order[i]
		n, ofThree := shared(i-1, i), max(shared(i-2, i), shared(i-1, i+1))
		sameWord := n > 0 && names[a][0] == names[b][0]
		// A few letters are a family's mark only when a third name has them too.
		family := len(names[a]) == 1 && len(names[b]) == 1 && (ofThree >= 3 || ofThree == 2 && !hasVowel(joined[a][skip:skip+2]))
		switch {
		case sameWord || family || n >= 5:
			s.add(a, b, strongBond+float64(n)/20)
		case n >= 3:
			s.add(a, b, weakBond*2)
		}
	}
}

// hasVowel tells the start of a word (re, co) from an abbreviation (gz, rd).
func hasVowel(letters string) bool { return strings.ContainsAny(letters, "aeiou") }

// addWords bonds names that share a word, the more strongly the rarer it is.
func (s bondSums) addWords(names [][]string) {
	last, count := map[string]int{}, map[string]int{}
	for _, name := range names {
		for _, word := range name {
			count[word]++
		}
	}
	for i, name := range names {
		for _, word := range name {
			if previous, ok := last[word]; ok && len(word) > 1 {
				s.add(previous, i, weakBond+0.7/math.Sqrt(float64(count[word])))
			}
			last[word] = i
		}
	}
}

// addIncludes bonds a part to those whose headers it includes. A header that many include says
// little, and so does an umbrella that includes many.
func (s bondSums) addIncludes(parts []*group) {
	provider := map[string]int{}
	for i, p := range parts {
		for _, f := range p.files() {
			provider[path.Base(f.Path)] = i
		}
	}
	users, uses := make([][]int, len(parts)), make([]int, len(parts))
	for i, p := range parts {
		for _, f := range p.files() {
			for _, include := range f.includes {
				if j, ok := provider[path.Base(include)]; ok && j != i && (len(users[j]) == 0 || users[j][len(users[j])-1] != i) {
					users[j] = append(users[j], i)
					uses[i]++
				}
			}
		}
	}
	for j, list := range users {
		for _, i := range list {
			s.add(i, j, 0.9/float64(len(list))/max(1, float64(uses[i])/4))
		}
	}
}
