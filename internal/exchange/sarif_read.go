package exchange

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/disclosure"
	"anvil/internal/record"
)

// alert is one result, with what its rule and its run add to it.
type alert struct {
	tool, rule, message   string
	path, function        string
	line, column          int
	snippet, fingerprint  string
	cwe                   string
	severity              record.Severity
	ownID, ownTarget      string // if anvil exported it
	unwanted, description string
}

var (
	cweInText   = regexp.MustCompile(`(?i)\bcwe[-_ :/]*0*([1-9]\d{0,4})\b`)
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)
)

// cwesIn lists the CWEs that a text names, in order.
func cwesIn(text string) (cwes []string) {
	for _, m := range cweInText.FindAllStringSubmatch(text, -1) {
		if cwe := "CWE-" + m[1]; !slices.Contains(cwes, cwe) {
			cwes = append(cwes, cwe)
		}
	}
	return cwes
}

func nth[T any](items []T, index *int) (item T, ok bool) {
	if index == nil || *index < 0 || *index >= len(items) {
		return item, false
	}
	return items[*index], true
}

func alertsOf(run *sarifRun[bag]) []alert {
	byID := map[string]rule[bag]{}
	for _, c := range append(slices.Clone(run.Tool.Extensions), run.Tool.Driver) {
		for _, r := range c.Rules {
			byID[r.ID] = r
		}
	}
	alerts := make([]alert, len(run.Results))
	for i, res := range run.Results {
		ref := *cmp.Or(res.Rule, &reference{})
		owner, extension := nth(run.Tool.Extensions, ref.Component.Index)
		if !extension {
			owner = run.Tool.Driver
		}
		id := cmp.Or(res.RuleID, ref.ID)
		r, found := byID[id]
		if !found {
			r, _ = nth(owner.Rules, cmp.Or(res.RuleIndex, ref.Index))
		}
		a := alert{
			tool: run.Tool.Driver.Name, rule: cmp.Or(id, r.ID), cwe: cweOf(run, res, r), unwanted: unwanted(res), description: cmp.Or(r.Full.Text, r.Short.Text),
			message: cmp.Or(spell(res.Message, r.Messages, owner.Messages), r.Short.Text, r.Name),
		}
		if score, err := strconv.ParseFloat(cmp.Or(res.Properties.text("security-severity"), r.Properties.text("security-severity")), 64); err == nil && score > 0 && score <= 10 {
			a.severity = disclosure.Grade(score)
		}
		for _, prints := range []bag{res.Fingerprints, res.Partial} {
			for _, name := range slices.Sorted(maps.Keys(prints)) {
				if hash := prints.text(name); !strings.Contains(hash, " ") { // some tools put an apology where the hash should be
					a.fingerprint += name + "=" + hash + " "
				}
			}
		}
		if a.tool == toolName {
			a.ownID, a.ownTarget = res.Properties.text("id"), res.Properties.text("target")
			a.message, _, _ = strings.Cut(a.message, ". Evidence: ") // its receipts did not come with it
		}
		a.locate(run, res.Locations)
		alerts[i] = a
	}
	return alerts
}

func (a *alert) locate(run *sarifRun[bag], locations []location) {
	for _, l := range locations {
		for _, place := range l.Logical {
			if place.Kind == "function" || place.Kind == "member" {
				a.function = cmp.Or(a.function, place.Name, place.Qualified)
			}
		}
		if l.Physical.Artifact.Base == workspaceBase {
			return
		}
		if path := pathOf(run, l.Physical.Artifact); path != "" && path != "." { // "." is the project as a whole
			a.path = path
			a.line, a.column, a.snippet = max(l.Physical.Region.Line, 0), l.Physical.Region.Column, l.Physical.Region.Snippet.Text
			return
		}
	}
}

func (b bag) text(key string) string {
	var text string
	if json.Unmarshal(b[key], &text) != nil {
		return string(b[key])
	}
	return text
}

// unwanted says why a result is no claim of a fault, if it is none.
func unwanted(res result[bag]) string {
	suppressed := len(res.Suppressions) > 0
	for _, s := range res.Suppressions {
		suppressed = suppressed && s.Status != "rejected" && s.Status != "underReview"
	}
	switch {
	case suppressed:
		return "suppressed"
	case res.Kind == "pass" || res.Kind == "notApplicable" || res.Kind == "informational":
		return "passed, or only informational"
	case res.Baseline == "absent":
		return "gone since the tool's baseline"
	}
	return ""
}

func spell(m message, ofRule, global map[string]message) string {
	text := cmp.Or(m.Text, m.Markdown, ofRule[m.ID].Text, global[m.ID].Text)
	if len(m.Arguments) == 0 {
		return text
	}
	return placeholder.ReplaceAllStringFunc(text, func(p string) string {
		if i, err := strconv.Atoi(strings.Trim(p, "{}")); err == nil && i < len(m.Arguments) {
			return m.Arguments[i]
		} else if len(p) == 2 {
			return p[:1]
		}
		return p
	})
}

// cweOf prefers what the result says to what its rule says, and taxa to tags.
func cweOf(run *sarifRun[bag], res result[bag], r rule[bag]) string {
	taxon := func(ref reference) string {
		taxonomy, _ := nth(run.Taxonomies, ref.Component.Index)
		if i := slices.IndexFunc(run.Taxonomies, func(t component[bag]) bool {
			return t.GUID != "" && t.GUID == ref.Component.GUID || t.Name == ref.Component.Name
		}); i >= 0 {
			taxonomy = run.Taxonomies[i]
		}
		listed, _ := nth(taxonomy.Taxa, ref.Index)
		return cmp.Or(ref.Component.Name, taxonomy.Name) + "-" + cmp.Or(ref.ID, listed.ID)
	}
	tags := func(b bag) []string { return []string{"CWE-" + b.text("cwe"), string(b["tags"]), string(b["cwe_ids"])} }
	var said []string
	for _, ref := range res.Taxa {
		said = append(said, taxon(ref))
	}
	said = append(said, tags(res.Properties)...)
	for _, related := range r.Relationships {
		said = append(said, taxon(related.Target))
	}
	return cmp.Or(cwesIn(strings.Join(append(said, tags(r.Properties)...), "\n"))...)
}
