package exchange

import (
	"slices"
	"strings"
	"time"

	"anvil/internal/disclosure"
	"anvil/internal/record"
)

// osvEntry is the part of OSV that anvil reads or writes. D is what a database adds: anvil's claim
// when it writes, and anything when it reads.
type osvEntry[D any] struct {
	Schema     string           `json:"schema_version"`
	ID         string           `json:"id"`
	Modified   string           `json:"modified"`
	Published  string           `json:"published,omitempty"`
	Withdrawn  string           `json:"withdrawn,omitempty"`
	Aliases    []string         `json:"aliases,omitempty"`
	Upstream   []string         `json:"upstream,omitempty"`
	Related    []string         `json:"related,omitempty"`
	Summary    string           `json:"summary"`
	Details    string           `json:"details"`
	Severity   []osvSeverity    `json:"severity,omitempty"`
	Affected   []osvAffected[D] `json:"affected"`
	References []osvReference   `json:"references,omitempty"`
	Credits    []osvCredit      `json:"credits,omitempty"`
	Database   D                `json:"database_specific"`
}

type osvSeverity struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

type osvAffected[D any] struct {
	Package struct {
		Name string `json:"name"`
	} `json:"package,omitzero"`
	Severity  []osvSeverity `json:"severity,omitempty"`
	Ranges    []osvRange    `json:"ranges,omitempty"`
	Versions  []string      `json:"versions,omitempty"`
	Ecosystem D             `json:"ecosystem_specific,omitzero"`
	Database  D             `json:"database_specific,omitzero"`
}

type osvRange struct {
	Type   string     `json:"type"`
	Repo   string     `json:"repo"`
	Events []osvEvent `json:"events"`
}

type osvEvent struct {
	Introduced string `json:"introduced,omitempty"`
	Fixed      string `json:"fixed,omitempty"`
}

type osvReference struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

type osvCredit struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// OSV writes one finding as an object, and any other number as an array.
func OSV(accounts []disclosure.Account) []byte {
	entries := make([]osvEntry[*claim], len(accounts))
	for i, a := range accounts {
		entries[i] = entryOf(a)
	}
	if len(entries) == 1 {
		return indented(entries[0])
	}
	return indented(entries)
}

func entryOf(a disclosure.Account) osvEntry[*claim] {
	var details disclosure.Page
	a.Tell(&details, 2)
	c := claimOf(a)
	e := osvEntry[*claim]{
		Schema: "1.6.0", ID: a.OSVID(), Modified: a.Changed.UTC().Format(time.RFC3339), Summary: a.Title, Details: details.String(),
		Affected: []osvAffected[*claim]{}, Database: &c,
	}
	e.Aliases, e.Related = a.Names()
	if a.CVSS != "" {
		e.Severity = []osvSeverity{{"CVSS_V" + strings.TrimPrefix(a.CVSS, "CVSS:")[:1], a.CVSS}}
	}
	repo := webURL(a.Of.Pin.Upstream)
	if repo != "" {
		e.References = []osvReference{{"PACKAGE", repo}}
	}
	if affected := affectedOf(repo, a.Bisect.Range); affected.Ranges != nil || affected.Versions != nil {
		e.Affected = append(e.Affected, affected)
	}
	for _, r := range a.Reports {
		if published := r.Published.Time().Format(time.RFC3339); r.Published != "" && (e.Published == "" || published < e.Published) {
			e.Published = published
		}
		if credit := (osvCredit{a.Veil.Text(r.Credit), "FINDER"}); r.Credit != "" && !slices.Contains(e.Credits, credit) {
			e.Credits = append(e.Credits, credit)
		}
	}
	return e
}

// affectedOf states only what a bisection found. Where it could not narrow an end to one commit,
// the last of that end is the one that was tested.
func affectedOf(repo string, found record.Range) osvAffected[*claim] {
	affected := osvAffected[*claim]{Versions: found.Releases}
	if repo == "" || len(found.Introduced) == 0 {
		return affected
	}
	events := []osvEvent{{Introduced: found.Introduced[len(found.Introduced)-1]}}
	if len(found.Fixed) > 0 {
		events = append(events, osvEvent{Fixed: found.Fixed[len(found.Fixed)-1]})
	}
	affected.Ranges = []osvRange{{"GIT", repo, events}}
	return affected
}
