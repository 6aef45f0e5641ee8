package evidence

import (
	"cmp"
	"slices"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// sameSignature is the reason on a link that anvil made, and so may undo.
const sameSignature = "the same crash signature"

// Link marks findings with equal signatures as duplicates of the best-evidenced among them. It
// never withdraws a finding that a person has decided on, nor rejoins what a person split.
// A dropped finding takes in only those with no better evidence than its own.
func Link(w *workspace.Workspace, target string) error {
	docs, _ := w.Findings(target)
	findings := workspace.Values(docs)
	linkable := slices.DeleteFunc(slices.Clone(findings), func(f record.Finding) bool { return f.Status == record.Duplicate && !linked(f) })
	slices.SortStableFunc(linkable, func(a, b record.Finding) int {
		return cmp.Or(
			compareBool(b.Status.ByPerson(), a.Status.ByPerson()), b.Evidence.Height()-a.Evidence.Height(), compareBool(decided(b), decided(a)),
			compareBool(b.Assert.Kind != "", a.Assert.Kind != ""),
			compareBool(linked(a), linked(b)), a.Created.Compare(b.Created))
	})
	byID, merged := map[string]record.Finding{}, map[string]record.Finding{}
	for _, f := range findings {
		if byID[f.ID] = f; f.Status == record.Duplicate && !linked(f) && f.Signature.Kind != "" {
			merged[toolchain.Live(f.Signature).Key()] = f
		}
	}
	primaries, primaryOf := map[string][]record.Finding{}, map[string]string{}
	for _, f := range linkable {
		if f.Signature.Kind == "" || f.Evidence.Height() < record.Reproduced.Height() || f.DriverAtFault {
			continue
		}
		key := groupKey(f, merged, byID)
		i := slices.IndexFunc(primaries[key], func(p record.Finding) bool { return !split(f, p) })
		if i < 0 || decided(f) {
			primaries[key] = append(primaries[key], f)
			if f.Assert.Kind != "" { // an assert and the fault that it hides are one bug
				guard := toolchain.Live(f.Assert).Key()
				primaries[guard] = append(primaries[guard], f)
			}
		} else {
			primaryOf[f.ID] = primaries[key][i].ID
		}
	}
	for _, f := range findings {
		var change func(*record.Finding)
		switch primary := primaryOf[f.ID]; {
		case primary != "" && primary != f.DuplicateOf:
			change = duplicateOf(primary, sameSignature)
		case primary == "" && linked(f):
			change = reopen
		case f.Status == record.Duplicate && primaryOf[f.DuplicateOf] != "" && !linked(f):
			change = duplicateOf(primaryOf[f.DuplicateOf], f.Reason)
		default:
			continue
		}
		if _, _, err := Sync(w, f, change); err != nil {
			return err
		}
	}
	return nil
}

// groupKey is a finding's signature, or the one that a person merged that signature into.
func groupKey(f record.Finding, merged, byID map[string]record.Finding) string {
	key := toolchain.Live(f.Signature).Key()
	if twin, ok := merged[key]; ok && !split(f, twin) && byID[twin.DuplicateOf].Signature.Kind != "" {
		return toolchain.Live(byID[twin.DuplicateOf].Signature).Key()
	}
	return key
}

func decided(f record.Finding) bool {
	return f.Status.ByPerson() || f.Status == record.Dropped || f.Status == record.SetAside
}

func linked(f record.Finding) bool { return f.Status == record.Duplicate && f.Reason == sameSignature }

func split(a, b record.Finding) bool {
	return slices.Contains(a.DistinctFrom, b.ID) || slices.Contains(b.DistinctFrom, a.ID)
}

func compareBool(a, b bool) int {
	return map[bool]int{true: 1}[a] - map[bool]int{true: 1}[b]
}

func duplicateOf(primary, reason string) func(*record.Finding) {
	return func(f *record.Finding) { f.Status, f.DuplicateOf, f.Reason = record.Duplicate, primary, reason }
}

func reopen(f *record.Finding) { f.Status, f.DuplicateOf, f.Reason = record.Candidate, "", "" }

// Merge is a person's word that f is the same bug as primary.
func Merge(w *workspace.Workspace, f, primary record.Finding, reason string) error {
	switch {
	case f.Target != primary.Target || f.ID == primary.ID:
		return failure.Input("only two different findings of one target can be merged")
	case primary.Status == record.Duplicate && primary.DuplicateOf != f.ID:
		return failure.Input("%s is a duplicate itself", primary.ID).Hint("merge into %s", primary.DuplicateOf)
	}
	docs, _ := w.Findings(f.Target)
	for _, other := range workspace.Values(docs) {
		var change func(*record.Finding)
		switch {
		case other.ID == f.ID:
			change = duplicateOf(primary.ID, cmp.Or(reason, "merged by a person"))
		case other.ID == primary.ID && other.Status == record.Duplicate:
			change = reopen
		case other.DuplicateOf == f.ID:
			change = duplicateOf(primary.ID, "a duplicate of "+f.ID+", which a person merged")
		default:
			continue
		}
		if _, _, err := Sync(w, other, change); err != nil {
			return err
		}
	}
	return nil
}

// Split is a person's word that a duplicate is a bug of its own.
func Split(w *workspace.Workspace, f record.Finding) error {
	if f.Status != record.Duplicate {
		return failure.Input("%s is not a duplicate", f.ID)
	}
	docs, _ := w.Findings(f.Target)
	_, _, err := Sync(w, f, func(f *record.Finding) {
		// Any of the group may become its primary later.
		for _, other := range workspace.Values(docs) {
			if other.ID != f.ID && (other.ID == f.DuplicateOf || other.DuplicateOf == f.DuplicateOf) {
				f.DistinctFrom = append(f.DistinctFrom, other.ID)
			}
		}
		reopen(f)
	})
	return err
}

// Similar lists the findings whose signatures are near f's. It is only a suggestion.
func Similar(f record.Finding, all []record.Finding) []string {
	similar := []string{}
	for _, other := range all {
		if f.Signature.Kind != "" && other.Signature.Kind != "" && other.Status != record.Duplicate && other.ID != f.DuplicateOf && !split(f, other) &&
			toolchain.Live(f.Signature).Near(toolchain.Live(other.Signature)) && (f.Function == other.Function || f.CWE == other.CWE) {
			similar = append(similar, other.ID)
		}
	}
	return similar
}
