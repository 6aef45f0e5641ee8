// Package exchange writes findings for other people and programs, and reads what other tools and
// databases know. It works on files, and sends nothing.
package exchange

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"anvil/internal/disclosure"
	"anvil/internal/prose"
	"anvil/internal/record"
)

// claim is what every export for programs says of a finding's evidence, beside the format's own fields.
type claim struct {
	ID       string              `json:"id"`
	Target   string              `json:"target"`
	Status   record.Status       `json:"status"`
	Evidence record.Rung         `json:"evidence"`
	Waivers  []disclosure.Waiver `json:"waivers"`
	ShownOn  string              `json:"shown_on,omitempty"`
	Hits     int                 `json:"hits,omitempty"`
	Runs     int                 `json:"runs,omitempty"`
	Flaky    bool                `json:"flaky,omitempty"`
	Bisected string              `json:"bisected,omitempty"`
	Severity record.Severity     `json:"severity,omitempty"`
	CVSS     string              `json:"cvss,omitempty"`
	CWEs     []string            `json:"cwe_ids,omitempty"`
	File     string              `json:"file,omitempty"`
	Line     int                 `json:"line,omitempty"`
	Function string              `json:"function,omitempty"`
}

func claimOf(a disclosure.Account) claim {
	c := claim{
		ID: a.ID, Target: a.Target, Status: a.Status, Evidence: a.Evidence, Waivers: a.Waivers, ShownOn: cmp.Or(a.Shown.Rev, a.Shown.Hashes.Source),
		Hits: a.Shown.Hits, Runs: a.Shown.Runs, Flaky: a.Shown.Flaky, Bisected: a.Bisect.Summary,
		Severity: a.Severity, CVSS: a.CVSS, File: a.File, Line: a.Line, Function: a.Function,
	}
	if a.CWE != "" {
		c.CWEs = []string{a.CWE}
	}
	return c
}

func indented(v any) []byte {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // plain structs always encode
	return out.Bytes()
}

// Markdown is a report for people: a table for each target, and then each finding's account.
func Markdown(accounts []disclosure.Account) string {
	var p disclosure.Page
	p.Line("# Findings\n")
	p.Line("%s. Evidence is what signed receipts of checks back; severity is the reporter's assessment.", prose.Count(len(accounts), "finding"))
	accounts = slices.Clone(accounts)
	slices.SortStableFunc(accounts, func(a, b disclosure.Account) int { return cmp.Compare(a.Target, b.Target) })
	for len(accounts) > 0 {
		n := slices.IndexFunc(accounts, func(a disclosure.Account) bool { return a.Target != accounts[0].Target })
		if n < 0 {
			n = len(accounts)
		}
		p.Line("\n## %s\n", accounts[0].Target)
		p.Line("| finding | title | status | evidence | waivers | severity | place |\n|---|---|---|---|---|---|---|")
		for _, a := range accounts[:n] {
			p.Line("| %s | %s | %s | %s | %s | %s | %s |", a.ID, a.Title, string(a.Status), string(a.Evidence), strconv.Itoa(len(a.Waivers)), string(a.Severity), a.Place())
		}
		for _, a := range accounts[:n] {
			p.Line("\n### %s: %s\n", a.ID, a.Title)
			a.Tell(&p, 4)
		}
		accounts = accounts[n:]
	}
	return p.String()
}
