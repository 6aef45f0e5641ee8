package review

import (
	"maps"
	"path"
	"slices"
	"strings"

	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Choice picks, by id, the findings that a commit takes. The zero Choice takes them all.
type Choice struct{ Only, Except []string }

// Narrowed is a snapshot that holds only some of the findings' changes.
type Narrowed struct {
	Snapshot *history.Snapshot
	// Left lists the findings and reports whose changes stay out.
	Left []string
	// Tied lists those that went the other way than was asked, to stay with their relatives.
	Tied []string
}

// claimOf gives the id of the finding or report that a file belongs to, if any.
func claimOf(file string) string {
	if id, _, ok := findingOf(file); ok {
		return id
	}
	if parts := strings.Split(file, "/"); len(parts) == 5 && path.Dir(file) == workspace.ReportsDir(parts[2]) {
		return workspace.Stem(file)
	}
	return ""
}

// Narrow leaves findings out of a snapshot so that what remains is sound by itself. It changes no file.
func Narrow(s *history.Snapshot, head *history.Tree, choice Choice) (Narrowed, error) {
	changes, err := s.Changes()
	if err != nil {
		return Narrowed{}, err
	}
	files := workspace.Reader{FS: s.Over(head)}
	changed, added := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if id := claimOf(c.Path); id != "" {
			changed[id], added[id] = true, added[id] || c.Kind == history.Added && isRecordOf(c.Path, id)
		}
	}
	needs := ties(files, head, changes, added)
	var asked, left []string
	if len(choice.Only) > 0 {
		asked = without(slices.Sorted(maps.Keys(changed)), choice.Only)
		left = without(asked, reach(choice.Only, needs, changed))
	} else {
		neededBy := map[string][]string{}
		for id, others := range needs {
			for _, other := range others {
				neededBy[other] = append(neededBy[other], id)
			}
		}
		asked, left = reach(choice.Except, nil, changed), reach(choice.Except, neededBy, changed)
	}
	var keep []string
	for _, c := range changes {
		if _, out := slices.BinarySearch(left, claimOf(c.Path)); !out {
			keep = append(keep, c.Path)
		}
	}
	n := Narrowed{Snapshot: s.Only(keep), Left: left, Tied: append(without(asked, left), without(left, asked)...)}
	unknown := slices.DeleteFunc(slices.Clone(left), func(id string) bool { return !added[id] })
	for _, file := range keep {
		if strings.HasPrefix(file, "data/sessions/") {
			if err := n.keepQuiet(files, file, unknown); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

func isRecordOf(file, id string) bool { return path.Base(file) == id+".md" }

// ties says which other findings and reports each must be committed with. Duplicates go with their
// primary, old or new, and a report with its findings, since each states something of the other.
func ties(files workspace.Reader, head *history.Tree, changes []history.Change, added map[string]bool) map[string][]string {
	needs := map[string][]string{}
	for _, c := range changes {
		id := claimOf(c.Path)
		if id == "" || !isRecordOf(c.Path, id) {
			continue
		}
		var mutual []string
		if _, _, isFinding := findingOf(c.Path); isFinding {
			now, _ := lenient[record.Finding](files.FS, c.Path)
			old, _ := lenient[record.Finding](head, c.Path)
			mutual = []string{now.DuplicateOf, old.DuplicateOf}
			needs[id] = append(needs[id], slices.DeleteFunc(now.DistinctFrom, func(other string) bool { return !added[other] })...)
		} else {
			report, _ := lenient[record.Report](files.FS, c.Path)
			mutual = report.Findings
		}
		for _, other := range mutual {
			needs[id], needs[other] = append(needs[id], other), append(needs[other], id)
		}
	}
	return needs
}

// reach follows links among changed records, and returns all that it met, sorted.
func reach(from []string, links map[string][]string, changed map[string]bool) []string {
	met := map[string]bool{}
	for todo := slices.Clone(from); len(todo) > 0; todo = todo[1:] {
		if id := todo[0]; changed[id] && !met[id] {
			met[id], todo = true, append(todo, links[id]...)
		}
	}
	return slices.Sorted(maps.Keys(met))
}

// keepQuiet commits a session without the new findings that stay out. An attempt that found only
// those stays out with them: on record with no finding, it would count as a clean look.
func (n Narrowed) keepQuiet(files workspace.Reader, file string, unknown []string) error {
	doc, err := workspace.Read[record.Session](files, file)
	if err != nil {
		return nil //nolint:nilerr // the audit reports it
	}
	s, quieter := &doc.Value, false
	quiet := func(ids []string) []string {
		kept := without(ids, unknown)
		quieter = quieter || len(kept) < len(ids)
		return kept
	}
	s.Findings = quiet(s.Findings)
	var attempts []record.Attempt
	for _, a := range s.Attempts {
		found := len(a.Findings)
		if a.Findings = quiet(a.Findings); found == 0 || len(a.Findings) > 0 {
			attempts = append(attempts, a)
		}
	}
	if s.Attempts = attempts; !quieter {
		return nil
	}
	text, err := doc.Render()
	if err == nil {
		n.Snapshot.Rewrite(file, text)
	}
	return err
}
