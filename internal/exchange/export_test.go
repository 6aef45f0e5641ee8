package exchange_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/disclosure"
	"anvil/internal/evidence"
	"anvil/internal/exchange"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

var introduced, untested, fixed = strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)

// desk holds a reproduced, bisected and published finding with a waiver, one whose rung was raised
// by hand, and one with nothing but a title.
func desk(t *testing.T) (w *workspace.Workspace, shown, raised record.Finding, dir string) {
	w, target, dir := toy(t)
	_, err := workspace.Update(w, workspace.TargetPath("toy"), func(v *record.Target) { v.Pin.Upstream = "https://example.com/toy.git" })
	must(t, err)
	shown = add(t, w, target, findings.Edit{
		Title: "overflow [here](0) {0} in " + dir + "/src", At: "src/my file.c:3", CWE: "787", Cause: "see " + w.Root + "/notes",
		CVSS: "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N",
	})
	hashes := evidence.Present(target, "")
	_, err = receipt.Issue(w, shown, receipt.Draft{Receipt: record.Receipt{
		Check: record.Check(record.Reproduced), Outcome: record.Held, Summary: "it showed", Hashes: hashes, Hits: 4, Runs: 10, Flaky: true,
		Stack: []record.Frame{{Function: "copy_name", File: "src/my file.c", Line: 3}},
	}}, receipt.Draft{Receipt: record.Receipt{
		Check: record.CheckBisect, Outcome: record.Held, Summary: "introduced and fixed", Hashes: hashes,
		Range: record.Range{Introduced: []string{introduced}, Fixed: []string{untested, fixed}, Releases: []string{"v1.1"}},
	}})
	must(t, err)
	must(t, evidence.Waive(w, shown, record.PlatformShown, "no distribution ships it"))
	_, err = disclosure.Desk{WS: w, Today: time.Now()}.Add(disclosure.Edit{
		Add: []record.Finding{shown}, CVEs: []string{"CVE-2000-0001"}, Credit: "A. Finder", Reported: "2020-01-01", Published: "2020-02-01",
	})
	must(t, err)
	raised = add(t, w, target, findings.Edit{Title: "raised by hand", At: "src/parse.c", Severity: "low", CVSS: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"})
	_, err = workspace.Update(w, workspace.FindingPath(raised), func(f *record.Finding) { f.Evidence = record.RealApplication })
	must(t, err)
	add(t, w, target, findings.Edit{Title: "only a title"})
	return w, shown, raised, dir
}

func TestEveryExportSaysWhatReceiptsBack(t *testing.T) {
	w, _, _, dir := desk(t)
	all := accounts(t, w)
	sarif, err := exchange.SARIF(all)
	must(t, err)
	for format, text := range map[string]string{"sarif": string(sarif), "osv": string(exchange.OSV(all)), "markdown": exchange.Markdown(all)} {
		for _, want := range []string{"platform_verified (no distribution ships it)", "Evidence: harness_reproduced.", "flaky: it showed in 4 of 10 runs", "raised by hand"} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", format, want)
			}
		}
		if strings.Count(text, "Evidence: unverified.") != 2 {
			t.Errorf("%s does not call two findings unverified:\n%s", format, text)
		}
		for _, unwanted := range []string{dir, w.Root, `"real_application_verified"`, "Evidence: real_application_verified", "| real_application_verified"} {
			if strings.Contains(text, unwanted) {
				t.Errorf("%s holds %q", format, unwanted)
			}
		}
	}
}

func TestSARIFMeetsGitHubsRules(t *testing.T) {
	w, shown, raised, _ := desk(t)
	content, err := exchange.SARIF(accounts(t, w))
	must(t, err)
	conforms(t, "sarif-schema-2.1.0.json", content)
	type text struct{ Text string }
	run := parsed[struct {
		Runs []struct {
			Tool struct {
				Driver struct {
					Rules []struct {
						ID                                      string
						ShortDescription, FullDescription, Help text
						Properties                              struct {
							Score string `json:"security-severity"`
						}
					}
				}
			}
			Results []struct {
				RuleID, Level       string
				RuleIndex           int
				PartialFingerprints struct{ PrimaryLocationLineHash string }
				Properties          struct{ ID string }
				Locations           []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}](t, content).Runs[0]
	got, prints := map[string]string{}, map[string]bool{"": true}
	for _, r := range run.Results {
		rule, at := run.Tool.Driver.Rules[r.RuleIndex], r.Locations[0].PhysicalLocation
		if rule.ID != r.RuleID || slices.Contains([]text{rule.ShortDescription, rule.FullDescription, rule.Help}, text{}) || prints[r.PartialFingerprints.PrimaryLocationLineHash] {
			t.Errorf("result %+v of rule %+v", r, rule)
		}
		prints[r.PartialFingerprints.PrimaryLocationLineHash] = true
		got[r.Properties.ID] = fmt.Sprintf("%s:%d %s %s", at.ArtifactLocation.URI, at.Region.StartLine, r.Level, rule.Properties.Score)
	}
	want := map[string]string{shown.ID: "src/my%20file.c:3 error 9.3", raised.ID: "src/parse.c:1 error 7.5"}
	for _, f := range stored(t, w) {
		if f.File == "" {
			want[f.ID] = workspace.FindingPath(f) + ":1 warning 0.0"
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	if r, err := importer(w, "").Import(t.Context(), file(t, "own.sarif", string(content))); err != nil || r.Unchanged != 3 {
		t.Errorf("importing anvil's own export: %+v, %v", r, err)
	}
	empty, err := exchange.SARIF(nil)
	must(t, err)
	conforms(t, "sarif-schema-2.1.0.json", empty)
	if _, err := exchange.SARIF(make([]disclosure.Account, 25_001)); failure.KindOf(err) != failure.BadInput {
		t.Errorf("past the limit: %v", err)
	}
}

func TestOSVClaimsOnlyBisectedVersions(t *testing.T) {
	w, shown, _, _ := desk(t)
	for _, entry := range parsed[[]json.RawMessage](t, exchange.OSV(accounts(t, w))) {
		conforms(t, "osv-schema.json", entry)
		got := parsed[struct {
			ID, Published     string
			Aliases, Affected any
		}](t, entry)
		want := " <nil> []"
		if got.ID == shown.OSVID() {
			want = "2020-02-01T00:00:00Z [CVE-2000-0001] [map[ranges:[map[events:[map[introduced:" + introduced + "] map[fixed:" + fixed +
				"]] repo:https://example.com/toy.git type:GIT]] versions:[v1.1]]]"
		}
		if said := fmt.Sprintf("%s %v %v", got.Published, got.Aliases, got.Affected); said != want {
			t.Errorf("%s says %s, want %s", got.ID, said, want)
		}
	}
}
