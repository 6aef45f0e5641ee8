package cli

import (
	"strings"

	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/review"
)

const askWhy = "Why? The next worker reads this:"

// present shows enough of an item to decide on, and returns the ways to do so.
func (k *walker) present(it review.Item) []move {
	if it.Finding != "" {
		return k.findingMoves(it)
	}
	k.say("%s", prose.Line(it.Title))
	k.lines("  ", it.Details, many)
	rule := func(r review.Ruling) error { return k.rule(k.c, k.w, it.Target, r) }
	undo := func(part review.Part) func(string) error {
		return func(reason string) error { return k.undone(review.Undo(k.c.Context, k.w, it.Target, part, reason)) }
	}
	switch it.Kind {
	case review.Recipe:
		if err := k.partDiff(k.c, k.w, it.Target, review.TheRecipe); err != nil {
			k.say("the edit cannot be shown: %v", err)
		}
		return []move{
			{key: "a", label: "accept", writes: true, do: func(string) error { return rule(review.Ruling{Recipe: true}) }},
			{key: "u", label: "undo", why: askWhy, writes: true, do: undo(review.TheRecipe)},
		}
	case review.Proposal:
		k.say("To take only some: `%s --take NAME --reject NAME --reason TEXT`", it.Command)
		return []move{
			{key: "a", label: "accept", writes: true, do: func(string) error { return rule(review.Ruling{Take: it.Proposals}) }},
			{key: "x", label: "reject", why: askWhy, writes: true, do: func(reason string) error { return rule(review.Ruling{Reject: it.Proposals, Reason: reason}) }},
		}
	}
	return []move{
		{key: "a", label: "accept as seen", writes: true, do: func(string) error {
			_, err := review.Seen(k.w, it.Target)
			return err
		}},
		{key: "d", label: "diff the map", stays: true, do: func(string) error { return k.partDiff(k.c, k.w, it.Target, review.TheMap) }},
		{key: "u", label: "undo the map", why: askWhy, writes: true, stays: true, do: undo(review.TheMap)},
	}
}

func (k *walker) findingMoves(it review.Item) []move {
	k.say("%s", prose.Line(headline(it)))
	k.lines("  ", it.Details, many)
	with := func(do func(doc *record.Doc[record.Finding], reason string) error) func(string) error {
		return func(reason string) error {
			doc, err := k.w.ResolveFinding(it.Finding)
			if err != nil {
				return err
			}
			return do(doc, reason)
		}
	}
	type doc = *record.Doc[record.Finding]
	return []move{
		{key: "a", label: map[bool]string{false: "accept", true: "accept as fixed"}[it.Kind == review.Fixed], writes: true, do: with(func(d doc, _ string) error {
			return k.acceptFinding(k.w, d.Value, "")
		})},
		{key: "x", label: "drop", why: askWhy, writes: true, do: with(func(d doc, reason string) error {
			return k.changed(findings.SetStatus(k.w, d.Value, record.Dropped, strings.TrimSpace(reason)))
		})},
		{key: "f", label: "defer", why: "Why? Enter gives no reason:", writes: true, do: with(func(d doc, reason string) error { return k.deferFinding(k.w, d.Value, reason) })},
		{key: "o", label: "open", stays: true, do: with(k.open)},
		{key: "d", label: "diff", stays: true, do: func(string) error { return k.findingDiff(it) }},
		{key: "r", label: "replay", writes: true, stays: true, do: with(k.replay)},
	}
}

func (k *walker) open(doc *record.Doc[record.Finding], _ string) error {
	d, err := findings.Load(k.w, doc)
	if err == nil {
		k.detail(d)
	}
	return err
}

// findingDiff falls back on the history for a finding that is all committed.
func (k *walker) findingDiff(it review.Item) error {
	diffs, err := review.Diff(k.w, review.FindingPaths(it.Target, it.Finding))
	if err != nil || len(diffs) > 0 {
		k.diffs(diffs)
		return err
	}
	story, err := review.Log(k.c.Context, k.w, it.Finding)
	if err == nil {
		k.story(story)
	}
	return err
}

func (k *walker) replay(doc *record.Doc[record.Finding], _ string) error {
	if k.checker == nil {
		checker, err := k.app.checker(k.c, k.w)
		if err != nil {
			return err
		}
		k.checker = checker
	}
	result, err := findings.VerifyOne(k.c.Context, k.checker, doc.Value, "")
	if err == nil {
		k.verified(result, true, "")
	}
	return err
}
