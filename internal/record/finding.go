package record

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Finding is one claim about a target, from first suspicion to publication.
type Finding struct {
	Format        int       `json:"format"`
	ID            string    `json:"id"`
	Target        string    `json:"target"`
	Title         string    `json:"title"`
	Status        Status    `json:"status"`
	Evidence      Rung      `json:"evidence"`
	StaticVerdict string    `json:"static_verdict,omitempty"`
	Severity      Severity  `json:"severity,omitempty"`
	CVSS          string    `json:"cvss,omitempty"`
	CWE           string    `json:"cwe,omitempty"`
	CVEs          []string  `json:"cves,omitempty"`
	Imported      string    `json:"imported,omitempty"`
	Created       time.Time `json:"created,omitzero"`
	Session       string    `json:"session,omitempty"`
	Module        string    `json:"module,omitempty"`
	Pattern       string    `json:"pattern,omitempty"`
	Technique     string    `json:"technique,omitempty"`
	File          string    `json:"file,omitempty"`
	Line          int       `json:"line,omitempty"`
	Function      string    `json:"function,omitempty"`
	Cause         string    `json:"cause,omitempty"`
	Reachability  string    `json:"reachability,omitempty"`
	Entry         Entry     `json:"entry,omitzero"`
	CallPath      []string  `json:"call_path,omitempty"`
	Signature     Signature `json:"signature,omitzero"`
	Assert        Signature `json:"assert,omitzero"`
	// DriverAtFault is set from the receipts when anvil saw the driver cause the fault.
	DriverAtFault bool     `json:"driver_at_fault,omitempty"`
	Config        string   `json:"config,omitempty"`
	Driver        string   `json:"driver,omitempty"`
	Input         string   `json:"input,omitempty"`
	Control       string   `json:"control,omitempty"`
	DuplicateOf   string   `json:"duplicate_of,omitempty"`
	DistinctFrom  []string `json:"distinct_from,omitempty"`
	Reason        string   `json:"reason,omitempty"`
}

// Entry is the topmost function of the target on the path to a fault.
type Entry struct {
	Function string `json:"function"`
	Public   bool   `json:"public"`
}

// Signature is a stored crash key.
type Signature struct {
	Version int      `json:"version"`
	Kind    string   `json:"kind"`
	Frames  []string `json:"frames"`
}

// Status is where a finding stands in its lifecycle.
type Status string

// The lifecycle, then the three ways out of it.
const (
	Candidate Status = "candidate"
	Accepted  Status = "accepted"
	Confirmed Status = "confirmed"
	Reported  Status = "reported"
	Fixed     Status = "fixed"
	Published Status = "published"
	Dropped   Status = "dropped"
	Duplicate Status = "duplicate"
	SetAside  Status = "set-aside"
)

// LeftOpen starts the reason on a candidate that a worker could neither show nor rule out.
const LeftOpen = "left open: "

// Statuses lists every status.
var Statuses = []Status{Candidate, Accepted, Confirmed, Reported, Fixed, Published, Dropped, Duplicate, SetAside}

// ByPerson reports whether only a person sets s.
func (s Status) ByPerson() bool {
	return s == Confirmed || s == Reported || s == Fixed || s == Published
}

// Withdrawn reports whether the finding has left the lifecycle.
func (s Status) Withdrawn() bool { return s == Dropped || s == Duplicate || s == SetAside }

// Open reports whether the finding still needs work.
func (s Status) Open() bool { return !s.Withdrawn() && s != Fixed && s != Published }

// Rung is a step of the evidence ladder.
type Rung string

// The ladder, lowest first.
const (
	Unverified      Rung = "unverified"
	StaticOnly      Rung = "static_only"
	Reproduced      Rung = "harness_reproduced"
	PublicAPI       Rung = "public_api_reachable"
	RealApplication Rung = "real_application_verified"
	PlatformShown   Rung = "platform_verified"
	DisclosureReady Rung = "disclosure_ready"
)

// Ladder lists every rung, lowest first.
var Ladder = []Rung{Unverified, StaticOnly, Reproduced, PublicAPI, RealApplication, PlatformShown, DisclosureReady}

// Executed lists the rungs that anvil earns by running code.
var Executed = []Rung{Reproduced, PublicAPI, RealApplication, PlatformShown}

// Height orders rungs.
func (r Rung) Height() int { return slices.Index(Ladder, r) }

// Severity is a grade of the impact rubric.
type Severity string

// Severities lists the grades, mildest first.
var Severities = []Severity{"info", "low", "medium", "high", "critical"}

// Height orders severities; an unset one is below all.
func (s Severity) Height() int { return slices.Index(Severities, s) }

// ByImportance orders findings for a reader: open ones first, then the best evidenced and the gravest.
func ByImportance(a, b Finding) int {
	closed := func(f Finding) int { return map[bool]int{false: 1}[f.Status.Open()] }
	return cmp.Or(closed(a)-closed(b), b.Evidence.Height()-a.Evidence.Height(), b.Severity.Height()-a.Severity.Height(), cmp.Compare(a.ID, b.ID))
}

// Spellings lists the ways in which people write a finding's id: whole, cut short, and its digits alone.
func Spellings(id string) []string {
	const shortest = 3
	digits := strings.LastIndexByte(id, '-') + 1
	all := []string{id[digits:]}
	for end := min(digits+shortest, len(id)); end <= len(id); end++ {
		all = append(all, id[:end])
	}
	return all
}

// Place is where the fault is, as file:line.
func (f Finding) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}
