package research

import (
	"maps"
	"slices"
	"strings"

	"anvil/internal/prose"
	"anvil/internal/rank"
)

// Markdown is the context as a worker reads it. What people and other workers wrote stands on one
// line or inside a fence, so it cannot pass for a section of its own.
func (c *Context) Markdown() string {
	var n notes
	t := c.Target
	whole := len(c.Writable) > 0
	switch {
	case !whole:
		n.say("# Background on %s\n\nYour job is at the end.", t.Name)
	case c.Mode == "bootstrap":
		n.say("# %s: bootstrap\n", t.Name)
		n.say("No one has worked on this target. Check the map, the recipe and the attack surface, then take the top of the ranking.")
	default:
		n.say("# %s: continue\n", t.Name)
		n.say("Work has begun. Read the handoffs, settle the open findings, then take the top of the ranking.")
	}
	n.say("\n## Target state\n")
	for _, field := range [][2]string{
		{"status", t.Status}, {"pin", t.Pin}, {"build", t.Build}, {"depends on", t.Depends}, {"public headers", t.PublicHeaders},
		{"consumers", t.Consumers}, {"attack surface", t.AttackSurface}, {"maintainers' policy", t.Policy},
	} {
		if field[1] != "" {
			n.say("- %s: %s", field[0], field[1])
		}
	}
	if t.Notes != "" {
		n.say("\n%s", strings.TrimSpace(prose.Fenced(t.Notes)))
	}
	section(&n, "Handoffs", c.Handoffs, "in the older sessions' records", func(h Handoff) {
		n.say("%s, by %s, %s:\n%s", h.Session, h.Worker, h.Outcome, prose.Fenced(h.Text))
	})
	items(&n, c.Decisions, "in the sessions' records", func(d string) { n.say("- %s", d) })
	claim := func(f Claim) {
		n.say("- %s", strings.Join(slices.DeleteFunc([]string{f.ID, string(f.Status), string(f.Evidence), f.Title, f.At, f.Reason}, func(s string) bool { return s == "" }), " · "))
	}
	section(&n, "Open findings", c.Findings, "with `anvil finding list "+t.Name+"`", claim)
	if len(c.Withdrawn.Items) > 0 {
		n.say("\nAlready settled; do not file these again:\n")
		items(&n, c.Withdrawn, "with `anvil finding list "+t.Name+"`", claim)
	}
	section(&n, "Technique coverage", c.Coverage, "with `anvil rank "+t.Name+"`", func(m Techniques) {
		byProgress := map[string][]string{}
		for _, id := range slices.Sorted(maps.Keys(m.Techniques)) {
			byProgress[string(m.Techniques[id])] = append(byProgress[string(m.Techniques[id])], id)
		}
		var parts []string
		for _, progress := range slices.Sorted(maps.Keys(byProgress)) {
			parts = append(parts, progress+": "+strings.Join(byProgress[progress], ", "))
		}
		n.say("- %s (%s): %s", m.Module, m.State, strings.Join(parts, "; "))
	})
	section(&n, "Map", c.Map, "with `anvil map "+t.Name+"`", func(m MapEntry) {
		if m.OutOfScope != "" {
			m.Paths += " (out of scope: " + m.OutOfScope + ")"
		}
		n.say("- %s: %s", m.Name, strings.TrimSpace(m.Paths+" "+m.Note))
	})
	if whole {
		n.say("\n## Methodology")
	}
	for _, doc := range c.Methodology {
		n.say("%s", strings.ReplaceAll("\n"+strings.TrimSpace(prose.Text(doc.Text)), "\n#", "\n###"))
	}
	section(&n, "Ranking", c.Ranking, "with `anvil rank "+t.Name+"`", func(row rank.Row) { n.say("- %s", prose.Line(row.Reason)) })
	if whole {
		n.say("\n## Writable paths\n\n- %s", strings.Join(c.Writable, "\n- "))
	}
	return n.String()
}

func section[T any](n *notes, title string, list List[T], rest string, item func(T)) {
	n.say("\n## %s\n", title)
	if len(list.Items)+list.Omitted == 0 {
		n.say("None.")
	}
	items(n, list, rest, item)
}

func items[T any](n *notes, list List[T], rest string, item func(T)) {
	for _, it := range list.Items {
		item(it)
	}
	if list.Omitted > 0 {
		n.say("\n%d more are left out here; see them %s.", list.Omitted, rest)
	}
}
