package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/audit"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// publicFinding is all that the public site can know. Its templates are given no record, so a field
// that records gain later stays private until it is added here.
type publicFinding struct {
	ID, Target, Title            string
	Severity                     record.Severity
	Evidence                     record.Rung
	Names                        []string // CVE and GHSA ids
	Verdict, Cause, Reachability string
	Steps                        []step
	Frames                       []frame
	Facts                        facts
}

func buildPublic(ctx context.Context, w *workspace.Workspace, out *folder) (audit.Report, error) {
	pass, err := audit.Begin(w)
	if err != nil {
		return audit.Report{}, err
	}
	verdicts, dossiers := make([]audit.Verdict, len(pass.Names)), make([]publishedPart, len(pass.Names))
	workspace.Each(len(pass.Names), func(i int) {
		if ctx.Err() != nil {
			return
		}
		d, ledgers, verdict := pass.Read(ctx, pass.Names[i])
		if verdicts[i] = verdict; verdict.Err() == nil {
			dossiers[i] = publishedOf(d, ledgers)
		}
	})
	report := pass.End(verdicts)
	if err := cmp.Or(ctx.Err(), report.Err()); err != nil {
		return report, err
	}
	withhold := withholder(w, dossiers)
	var all []publicFinding
	var pages []page
	for _, d := range dossiers {
		for i, f := range d.findings {
			p := d.publicFinding(f, d.ledgers[i], withhold)
			all, pages = append(all, p), append(pages, page{"findings/" + p.ID + ".html", p.Title, "Findings", "public-finding", p})
		}
	}
	slices.SortStableFunc(all, func(a, b publicFinding) int { return b.Severity.Height() - a.Severity.Height() })
	pages = append(pages, page{"index.html", "Published findings", "Findings", "public-index", all})
	if err := errors.Join(out.render(len(pages), func(i int) page { return pages[i] }), out.assets()); err != nil {
		return report, err
	}
	return report, out.publish()
}

// publishedPart is one target, without its unpublished findings.
type publishedPart struct {
	target   record.Target
	findings []record.Finding
	ledgers  []*receipt.Ledger
	reports  []record.Report // published, and about published findings alone
	secret   []string        // the ids of all else
}

func publishedOf(d *workspace.Dossier, ledgers []*receipt.Ledger) publishedPart {
	p, published := publishedPart{target: d.Target.Value}, map[string]bool{}
	for i, doc := range d.Findings {
		if f := doc.Value; f.Status == record.Published {
			published[f.ID], p.findings, p.ledgers = true, append(p.findings, f), append(p.ledgers, ledgers[i])
		} else {
			p.secret = append(append(p.secret, record.Spellings(f.ID)...), f.CVEs...)
		}
	}
	for _, doc := range d.Reports {
		r := doc.Value
		if p.secret = append(p.secret, r.ID); r.Published != "" && !slices.ContainsFunc(r.Findings, func(id string) bool { return !published[id] }) {
			p.reports = append(p.reports, r)
		} else {
			p.secret = slices.Concat(p.secret, r.CVEs, r.GHSAs)
		}
	}
	for _, doc := range d.Sessions {
		p.secret = append(p.secret, doc.Value.ID)
	}
	return p
}

const withheld = "[withheld]"

var (
	idLike    = regexp.MustCompile(`[[:alnum:]]+(?:[-_]+[[:alnum:]]+)*`)
	localPath = regexp.MustCompile(`(^|[\s"'(=:` + "`" + `])(?:~|/home|/Users|/root|/tmp|/mnt|/media|/var/folders)/[^\s"'),;` + "`" + `]*`)
)

// withholder returns what takes local paths, and the ids of unpublished records, out of text that people and workers wrote.
func withholder(w *workspace.Workspace, parts []publishedPart) func(string) string {
	secret, roots := map[string]bool{}, []string{regexp.QuoteMeta(w.Root), regexp.QuoteMeta(w.Config.Dir)}
	for _, p := range parts {
		for _, id := range p.secret {
			secret[strings.ToLower(id)] = true
		}
		if location := w.Location(p.target); strings.HasPrefix(location, "/") {
			roots = append(roots, regexp.QuoteMeta(location))
		}
	}
	// A published finding may share its CVE with a duplicate.
	for _, p := range parts {
		for _, f := range p.findings {
			for _, cve := range f.CVEs {
				delete(secret, strings.ToLower(cve))
			}
		}
	}
	known := regexp.MustCompile(`(?:` + strings.Join(roots, "|") + `)[^\s"'),;]*`)
	return func(text string) string {
		text = localPath.ReplaceAllString(known.ReplaceAllString(text, withheld), "$1"+withheld)
		return idLike.ReplaceAllStringFunc(text, func(word string) string {
			lower := strings.ToLower(word)
			if secret[lower] || slices.ContainsFunc(strings.Split(lower, "-"), func(part string) bool { return secret[part] }) {
				return withheld
			}
			return word
		})
	}
}

func (d publishedPart) publicFinding(f record.Finding, ledger *receipt.Ledger, withhold func(string) string) publicFinding {
	p := publicFinding{
		ID: f.ID, Target: f.Target, Title: withhold(f.Title), Severity: f.Severity, Evidence: f.Evidence, Names: slices.Clone(f.CVEs),
		Verdict: verdicts[f.Evidence], Cause: withhold(f.Cause), Reachability: withhold(f.Reachability),
	}
	// A receipt's own words can tell of another fault that the check ran into, so only its numbers are used.
	waivers := ledger.Waivers()
	for _, r := range record.Ladder[1:] {
		if shown, ok := ledger.Held(r); ok && r.Height() <= f.Evidence.Height() {
			var says string
			if shown.Runs > 0 {
				says = fmt.Sprintf("The fault showed in %d of %d runs.", shown.Hits, shown.Runs)
			}
			p.Steps = append(p.Steps, step{Head: stepHead(r, string(record.Held), 0), Says: says})
		} else if waivers[r] != "" {
			p.Steps = append(p.Steps, step{Head: stepHead(r, waived, 0), Says: withhold(waivers[r])})
		}
	}
	shown, _ := ledger.Held(record.Reproduced)
	for _, at := range framesOf(shown.Stack) {
		p.Frames = append(p.Frames, frame{Function: withhold(at.Function), Place: withhold(at.Place)})
	}
	p.Facts.add("Project", f.Target)
	p.Facts.add("Shown at revision", shown.Rev)
	p.Facts.add("Where", f.Place())
	p.Facts.add("Function", f.Function)
	p.Facts.add("Weakness", f.CWE)
	p.Facts.add("CVSS", cvss(f.CVSS))
	if bisected, _ := ledger.Latest(record.CheckBisect); bisected.Outcome == record.Held {
		addRange(&p.Facts, bisected.Range)
	}
	for _, r := range d.reports {
		if slices.Contains(r.Findings, f.ID) {
			p.Names = slices.Concat(p.Names, r.CVEs, r.GHSAs)
			p.Facts.add("Reported", string(r.Reported))
			p.Facts.add("Fixed", string(r.Fixed))
			p.Facts.add("Published", string(r.Published))
			p.Facts.add("Credit", r.Credit)
		}
	}
	for i := range p.Facts {
		p.Facts[i].Value = withhold(p.Facts[i].Value)
	}
	slices.Sort(p.Names)
	p.Names = slices.Compact(p.Names)
	p.Facts.add("Known as", join(p.Names))
	return p
}
