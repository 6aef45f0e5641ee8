package workspace

import (
	"crypto/rand"
	"encoding/hex"
	"path"
	"time"
)

// Fixed paths, from the workspace's root.
const (
	SignersPath  = "data/signers.md"
	WeightsPath  = "methodology/ranking.md"
	RubricPath   = "methodology/impact.md"
	ProtocolPath = "methodology/verification.md"
	cacheDir     = ".anvil"
)

// RecipeCopy names a finding's own copy of the recipe that reproduced it.
const RecipeCopy = "recipe.sh"

// TargetPath is a target's record.
func TargetPath(name string) string { return TargetDir(name) + ".md" }

// TargetDir holds a target's harnesses, seeds and consumers.
func TargetDir(name string) string { return "data/targets/" + name }

// HarnessesDir holds the harnesses that people and agents wrote for a target.
func HarnessesDir(name string) string { return TargetDir(name) + "/harnesses" }

// SeedsDir holds small inputs to start fuzzing from.
func SeedsDir(name string) string { return TargetDir(name) + "/seeds" }

// ConsumerDir holds the source of an outside program that is built against a target.
func ConsumerDir(target, name string) string { return TargetDir(target) + "/consumers/" + name }

// ReportsDir holds what a person told a target's maintainers.
func ReportsDir(target string) string { return TargetDir(target) + "/reports" }

// AdvisoriesDir holds a target's known bugs.
func AdvisoriesDir(target string) string { return TargetDir(target) + "/advisories" }

// FindingsDir holds a target's findings.
func FindingsDir(target string) string { return "data/findings/" + target }

// SessionsDir holds a target's research sessions.
func SessionsDir(target string) string { return "data/sessions/" + target }

// FindingDir holds a finding's driver, inputs, patches and receipts.
func FindingDir(target, id string) string { return path.Join(FindingsDir(target), id) }

// ReceiptsDir holds a finding's receipts.
func ReceiptsDir(target, id string) string { return FindingDir(target, id) + "/receipts" }

// OwnedPaths lists all that a worker on the target may write and commit.
func OwnedPaths(target string) []string {
	return []string{TargetPath(target), TargetDir(target), FindingsDir(target), SessionsDir(target)}
}

// NewFindingID is random, so that two clones never hand out the same one.
func NewFindingID(target string) string { return target + "-" + randomHex(4) }

// NewReportID is random too, and cannot be taken for a finding's.
func NewReportID(target string) string { return target + "-r" + randomHex(3) }

// NewTimedID sorts by time.
func NewTimedID(t time.Time) string { return t.UTC().Format("20060102-150405") + "-" + randomHex(3) }

func randomHex(n int) string {
	b := make([]byte, n)
	rand.Read(b)
	return hex.EncodeToString(b)
}
