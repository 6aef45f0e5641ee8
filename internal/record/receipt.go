package record

import (
	"strings"
	"time"
)

// Receipt is what one check saw. Its JSON form is signed, so a new field must be omitted when empty.
type Receipt struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Finding string    `json:"finding"`
	Check   Check     `json:"check"`
	Outcome Outcome   `json:"outcome"`
	Summary string    `json:"summary"`
	Time    time.Time `json:"time"`
	Waives  Rung      `json:"waives,omitempty"`
	Rev     string    `json:"rev,omitempty"`
	Config  string    `json:"config,omitempty"`
	// RecipeChangedIn marks a recipe that an agent changed and no person had yet accepted.
	RecipeChangedIn string        `json:"recipe_changed_in,omitempty"`
	Hashes          Hashes        `json:"hashes"`
	Toolchain       string        `json:"toolchain,omitempty"`
	Sandbox         string        `json:"sandbox,omitempty"`
	Dependencies    []string      `json:"dependencies,omitempty"`
	Hits            int           `json:"hits,omitempty"`
	Runs            int           `json:"runs,omitempty"`
	Flaky           bool          `json:"flaky,omitempty"`
	Signature       Signature     `json:"signature,omitzero"`
	Entry           Entry         `json:"entry,omitzero"`
	Stack           []Frame       `json:"stack,omitempty"`
	Flavours        []FlavourSeen `json:"flavours,omitempty"`
	Consumers       []ConsumerRun `json:"consumers,omitempty"`
	Parts           []Part        `json:"parts,omitempty"`
	Range           Range         `json:"range,omitzero"`
	Commands        []string      `json:"commands,omitempty"`
	Signer          string        `json:"signer,omitempty"`
	Seal            string        `json:"seal,omitempty"`
}

// Check is a rung's name, or one of the checks that move no rung.
type Check string

// The checks that are not rungs.
const (
	CheckWaiver   Check = "waiver"
	CheckRevision Check = "other_revision"
	CheckFix      Check = "fix_check"
	CheckBisect   Check = "bisect"
)

// Checks lists the checks in the order that a reader meets them.
var Checks = []Check{
	Check(StaticOnly), Check(Reproduced), Check(PublicAPI), Check(RealApplication), Check(PlatformShown), Check(DisclosureReady),
	CheckRevision, CheckFix, CheckBisect,
}

// Outcome is one of a check's three answers.
type Outcome string

// Spelled is the outcome as a sentence has it.
func (o Outcome) Spelled() string { return strings.ReplaceAll(string(o), "_", " ") }

// CouldNotRun never counts as either of the others.
const (
	Held        Outcome = "held"
	DidNotHold  Outcome = "did_not_hold"
	CouldNotRun Outcome = "could_not_run"
)

// Hashes tie a receipt to the bytes that were checked.
type Hashes struct {
	Source  string `json:"source"`
	Recipe  string `json:"recipe,omitempty"`
	Driver  string `json:"driver,omitempty"`
	Input   string `json:"input,omitempty"`
	Control string `json:"control,omitempty"`
	Patch   string `json:"patch,omitempty"`
}

// Frame is one of the target's functions on a fault's stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
}

// FlavourSeen says whether one kind of build shows the fault.
type FlavourSeen struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Saw     string  `json:"saw"`
}

// ConsumerRun is what one consumer did with the input.
type ConsumerRun struct {
	Name    string         `json:"name"`
	Version string         `json:"version,omitempty"`
	Result  ConsumerResult `json:"result"`
	Detail  string         `json:"detail,omitempty"`
}

// ConsumerResult is a consumer's answer.
type ConsumerResult string

// The three answers of a consumer.
const (
	Reproduces   ConsumerResult = "reproduces"
	DoesNotReach ConsumerResult = "does-not-reach"
	Untried      ConsumerResult = "untried"
)

// Part is one condition of a check.
type Part struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Range is the stretch of history that has a fault. Several commits at one end mean that
// those between them did not build.
type Range struct {
	Introduced []string `json:"introduced,omitempty"`
	Fixed      []string `json:"fixed,omitempty"`
	Releases   []string `json:"releases,omitempty"`
	Skipped    []string `json:"skipped,omitempty"`
}

// Signers lists the keys whose receipts count.
type Signers struct {
	Format  int      `json:"format"`
	Signers []Signer `json:"signers,omitempty"`
}

// Signer is one public key.
type Signer struct {
	Name      string `json:"name"`
	Key       string `json:"key"`
	Withdrawn bool   `json:"withdrawn,omitempty"`
}
