package bisect

import (
	"context"
	"fmt"
	"slices"

	"anvil/internal/prose"
	"anvil/internal/source"
)

// end is where the fault starts or stops.
type end struct {
	commits  []string // those that may be the one, oldest first
	faulty   string   // the furthest commit of the main line that was seen to have the fault
	open     bool     // the fault may go on beyond what could be tested
	sentence string
}

func named(verb string, commits []string) string {
	if len(commits) == 1 {
		return verb + " by " + prose.Rev(commits[0])
	}
	return fmt.Sprintf("%s by one of the %d commits up to %s (the others could not be tested)", verb, len(commits), prose.Rev(commits[len(commits)-1]))
}

func reversed(line []string) []string {
	line = slices.Clone(line)
	slices.Reverse(line)
	return line
}

// introduction steps back in growing strides, since old commits are the likeliest not to build.
func (s *search) introduction(ctx context.Context, from string) (end, error) {
	all, err := s.history.FirstParents(from)
	if err != nil {
		return end{}, err
	}
	var line []string
	for _, c := range slices.Backward(all) {
		line = append(line, c.Hash)
	}
	e, clean, err := s.follow(ctx, line, strides(len(line)), true)
	if err != nil {
		return e, err
	}
	if clean == "" {
		e.commits = []string{e.faulty}
	}
	switch oldest := prose.Rev(e.commits[len(e.commits)-1]); {
	case e.faulty == line[len(line)-1] && s.history.Shallow:
		e.open, e.sentence = true, "there since "+oldest+" or earlier: the clone is shallow"
	case e.faulty == line[len(line)-1]:
		e.sentence = "there since the first commit, " + oldest
	case clean == "":
		e.open, e.sentence = true, "there since "+oldest+" or earlier: nothing before it could be tested"
	case s.answers[clean] == NoDriver:
		e.open, e.sentence = true, "reachable by this driver since "+oldest+" (it does not build before that, so the fault itself may be older)"
	default:
		e.sentence = named("introduced", e.commits)
	}
	return e, nil
}

// fix searches up to the tip of the default branch, or to the pin if that is newer.
func (s *search) fix(ctx context.Context, from string) (end, error) {
	tip, err := s.history.Resolve("head")
	if err != nil {
		return end{}, err
	}
	if ahead, _ := s.history.IsAncestor(tip, s.claim.Target.Pin.Rev); ahead {
		tip = s.claim.Target.Pin.Rev
	}
	line, err := s.lineFrom(from, tip)
	if err != nil {
		return end{}, err
	}
	if line[len(line)-1] != tip {
		return end{faulty: from, sentence: "no fix was looked for, since " + prose.Rev(from) + " is not on the default branch"}, nil
	}
	e, clean, err := s.follow(ctx, line, []int{len(line) - 1}, false)
	switch {
	case err != nil:
	case clean != "":
		e.sentence = named("fixed", e.commits)
	case e.faulty == tip:
		e.sentence = "not fixed at the head, " + prose.Rev(tip)
	default:
		e.sentence = "not fixed at " + prose.Rev(e.faulty) + ", and nothing after it could be tested"
	}
	return e, err
}

// follow goes along a line from its first commit, which has the fault, and returns the first
// without it, if any. If the change is a single merge, it goes on into the branch that was merged.
func (s *search) follow(ctx context.Context, line []string, probes []int, backward bool) (e end, clean string, err error) {
	test := func(commit string) Answer {
		// Before its entry point existed, the driver had no way to the fault. Later, that says nothing.
		if answer := s.test(ctx, commit); answer != NoDriver || !backward {
			return answer
		}
		return Clean
	}
	last, first := edge(len(line), probes, func(i int) Answer { return test(line[i]) })
	if e.faulty = line[last]; first == len(line) {
		return e, "", nil
	}
	older := line[last]
	if clean, e.commits = line[first], line[last+1:first+1]; backward {
		older, e.commits = clean, reversed(line[last:first])
	}
	merge, err := s.history.Commit(e.commits[0])
	if err != nil || len(e.commits) > 1 || len(merge.Parents) != 2 {
		return e, clean, err
	}
	branch, err := s.branch(merge, older)
	if backward {
		branch = reversed(branch)
	}
	if err != nil || len(branch) < 2 || test(branch[0]) != Faulty || test(branch[len(branch)-1]) != Clean {
		return e, clean, err
	}
	inner, clean, err := s.follow(ctx, branch, []int{len(branch) - 1}, backward)
	e.commits = inner.commits
	return e, clean, err
}

// lineFrom lists from, and then the first-parent commits of tip that descend from it.
func (s *search) lineFrom(from, tip string) ([]string, error) {
	between, err := s.history.Between(from, tip)
	if err != nil {
		return nil, err
	}
	firstParent := map[string]string{}
	for _, c := range between {
		if slices.ContainsFunc(c.Parents, func(p string) bool { return p == from || firstParent[p] != "" }) {
			firstParent[c.Hash] = c.Parents[0]
		}
	}
	var line []string
	for at := tip; firstParent[at] != ""; at = firstParent[at] {
		line = append(line, at)
	}
	return reversed(append(line, from)), nil
}

// branch lists what a merge brought in, from the commit where it forked or from older if that is on it.
func (s *search) branch(merge source.Commit, older string) ([]string, error) {
	merged, err := s.history.Between(merge.Parents[0], merge.Parents[1])
	if err != nil {
		return nil, err
	}
	parent := map[string]string{}
	for _, c := range merged {
		if len(c.Parents) > 0 {
			parent[c.Hash] = c.Parents[0]
		}
	}
	line := []string{merge.Parents[1]}
	for at := line[0]; parent[at] != "" && at != older; at = parent[at] {
		line = append(line, parent[at])
	}
	return reversed(line), nil
}
