package record

import (
	"slices"
	"strings"
	"time"
)

// Report is what a person told a target's maintainers, and what came of it. Its body is their notes.
type Report struct {
	Format    int      `json:"format"`
	ID        string   `json:"id"`
	Target    string   `json:"target"`
	Title     string   `json:"title"`
	Findings  []string `json:"findings"`
	Contact   string   `json:"contact,omitempty"`
	Reported  Date     `json:"reported,omitempty"`
	Due       Date     `json:"due,omitempty"`
	Fixed     Date     `json:"fixed,omitempty"`
	Published Date     `json:"published,omitempty"`
	CVEs      []string `json:"cves,omitempty"`
	GHSAs     []string `json:"ghsas,omitempty"`
	Credit    string   `json:"credit,omitempty"`
	Timeline  []Event  `json:"timeline,omitempty"`
}

// Event is one entry of a report's timeline.
type Event struct {
	Date Date      `json:"date"`
	Kind EventKind `json:"kind"`
	Due  Date      `json:"due,omitempty"` // the deadline that it set
	Note string    `json:"note,omitempty"`
}

// EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	EventSent         EventKind = "sent"
	EventReply        EventKind = "reply"
	EventDisputed     EventKind = "disputed"
	EventWillNotFix   EventKind = "will-not-fix"
	EventAlreadyKnown EventKind = "already-known"
	EventExtension    EventKind = "extension"
	EventFixed        EventKind = "fixed"
	EventPublished    EventKind = "published"
	EventNote         EventKind = "note"
)

// EventKinds lists every kind of event.
var EventKinds = []EventKind{EventSent, EventReply, EventDisputed, EventWillNotFix, EventAlreadyKnown, EventExtension, EventFixed, EventPublished, EventNote}

// Date is a calendar day as YYYY-MM-DD, so that dates compare as text.
type Date string

// DateOf is the day that t falls on, in t's own zone.
func DateOf(t time.Time) Date { return Date(t.Format(time.DateOnly)) }

// Time is the start of the day in UTC, or the zero time if d is not a date.
func (d Date) Time() time.Time {
	t, _ := time.Parse(time.DateOnly, string(d))
	return t
}

// Advisory is a bug in a target that is already public, imported from OSV. Its body is the details.
type Advisory struct {
	Format     int       `json:"format"`
	ID         string    `json:"id"`
	Target     string    `json:"target"`
	Title      string    `json:"title"`
	Aliases    []string  `json:"aliases,omitempty"`
	CWEs       []string  `json:"cwes,omitempty"`
	Severity   Severity  `json:"severity,omitempty"`
	CVSS       string    `json:"cvss,omitempty"`
	Published  time.Time `json:"published,omitzero"`
	Modified   time.Time `json:"modified,omitzero"`
	Withdrawn  time.Time `json:"withdrawn,omitzero"`
	Functions  []string  `json:"functions,omitempty"`
	Files      []string  `json:"files,omitempty"`
	Fixes      []string  `json:"fixes,omitempty"`
	FixFiles   []string  `json:"fix_files,omitempty"`
	References []string  `json:"references,omitempty"`
}

// OSVID names a finding in OSV, where a private id starts with x_.
func (f Finding) OSVID() string { return "x_ANVIL-" + f.ID }

// Names lists the advisory's id and its aliases.
func (a Advisory) Names() []string { return append([]string{a.ID}, a.Aliases...) }

// CVEs lists those of its names that are CVE ids.
func (a Advisory) CVEs() []string {
	return slices.DeleteFunc(a.Names(), func(name string) bool { return !strings.HasPrefix(name, "CVE-") })
}
