package exchange

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"net/url"
	"strings"

	"anvil/internal/disclosure"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// What GitHub takes in one run.
const (
	mostResults = 25_000
	mostGzipped = 10_000_000
)

const (
	toolName      = "anvil"
	workspaceBase = "ANVIL_WORKSPACE"
)

type properties struct {
	*claim
	Tags  []string `json:"tags,omitempty"`
	Score string   `json:"security-severity,omitempty"`
}

// middling is a score in the middle of each grade's band. GitHub reads 0.0 as unrated.
var middling = map[record.Severity]float64{"low": 2, "medium": 5.5, "high": 8, "critical": 9.5}

// SARIF writes one run, in which each target's root is a URI base of its own.
func SARIF(accounts []disclosure.Account) ([]byte, error) {
	const narrower = "export one target, or some ids"
	if len(accounts) > mostResults {
		return nil, failure.Input("%d findings are over the limit of %d in one SARIF run", len(accounts), mostResults).Hint(narrower)
	}
	run := sarifRun[properties]{Results: make([]result[properties], 0, len(accounts)), Bases: map[string]artifact{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = toolName, []rule[properties]{}
	indexes := map[string]int{}
	for _, a := range accounts {
		rule, level := ruleOf(a)
		index, known := indexes[rule.ID]
		if !known {
			index, driver.Rules = len(driver.Rules), append(driver.Rules, rule)
			indexes[rule.ID] = index
		}
		if _, known := run.Bases[a.Target]; !known {
			run.Bases[a.Target] = artifact{Description: message{Text: "The root of the source of " + a.Target + "."}}
			if upstream := webURL(a.Of.Pin.Upstream); upstream != "" {
				run.Provenance = append(run.Provenance, provenance{upstream, a.Of.Pin.Rev, artifact{Base: a.Target}})
			}
		}
		if a.File == "" {
			run.Bases[workspaceBase] = artifact{Description: message{Text: "The workspace. A finding with no place in the source points at its own record."}}
		}
		r := resultOf(a)
		r.RuleID, r.RuleIndex, r.Level = rule.ID, &index, level
		run.Results = append(run.Results, r)
	}
	log := indented(sarifLog[properties]{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun[properties]{run}})
	if len(log) > mostGzipped && gzippedSize(log) > mostGzipped {
		return nil, failure.Input("the SARIF log is over the limit of %d MB gzipped", mostGzipped/1_000_000).Hint(narrower)
	}
	return log, nil
}

func gzippedSize(content []byte) int {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, _ = zip.Write(content) // a buffer takes everything
	_ = zip.Close()
	return out.Len()
}

// ruleOf has a rule for each weakness and score, since GitHub takes a result's severity from its rule.
func ruleOf(a disclosure.Account) (r rule[properties], level string) {
	grade, score, suffix := a.Severity, middling[a.Severity], cmp.Or(string(a.Severity), "unrated")
	if a.CVSS != "" {
		grade, score, suffix = disclosure.Grade(a.Score), a.Score, fmt.Sprintf("cvss-%.1f", a.Score)
	}
	weakness := cmp.Or(a.CWE, "unclassified")
	r.ID = strings.ToLower(weakness) + "/" + suffix
	r.Short.Text = fmt.Sprintf("%s weakness (%s)", weakness, cmp.Or(grade, "unrated"))
	r.Full.Text = r.Short.Text + ", as the reporter assesses it. Each result says what has been shown of it."
	r.Help.Text = "A result's evidence is the highest rung that signed receipts of checks back. An unverified result is only a suspicion. Ask the reporter for a bundle that reproduces the fault."
	r.Properties = properties{Tags: []string{"security"}, Score: fmt.Sprintf("%.1f", score)}
	if a.CWE != "" {
		r.Properties.Tags = append(r.Properties.Tags, "external/cwe/"+strings.ToLower(a.CWE))
	}
	return r, cmp.Or(map[record.Severity]string{"critical": "error", "high": "error", "low": "note", "info": "note"}[grade], "warning")
}

// In a SARIF message, brackets make links and braces make placeholders.
var literal = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func resultOf(a disclosure.Account) result[properties] {
	c := claimOf(a)
	r := result[properties]{
		Message:   message{Text: literal.Replace(prose.Line(strings.TrimSuffix(a.Title, ".") + ". " + a.Verdict()))},
		Locations: []location{locationOf(a.Target, record.Frame{File: a.File, Line: a.Line, Function: a.Function})},
		// The id outlasts every move of the code.
		Partial: bag{"primaryLocationLineHash": indented(digest(a.ID) + ":1")}, Properties: properties{claim: &c},
	}
	if a.File == "" {
		r.Locations[0] = locationOf(workspaceBase, record.Frame{File: workspace.FindingPath(a.Finding)})
	}
	if len(a.Shown.Stack) > 0 {
		r.Stacks = []stack{{}}
		for _, f := range a.Shown.Stack {
			r.Stacks[0].Frames = append(r.Stacks[0].Frames, frame{locationOf(a.Target, f)})
		}
	}
	return r
}

func locationOf(base string, at record.Frame) (l location) {
	// A colon in a relative reference could be taken for the end of a scheme.
	uri := strings.ReplaceAll((&url.URL{Path: at.File}).EscapedPath(), ":", "%3A")
	l.Physical.Artifact, l.Physical.Region.Line = artifact{URI: uri, Base: base}, max(at.Line, 1)
	if at.Function != "" {
		l.Logical = []logical{{Name: at.Function, Kind: "function"}}
	}
	return l
}

// webURL returns a repository's address as a URI, or "" if it has none.
func webURL(upstream string) string {
	if host, path, ok := strings.Cut(upstream, ":"); ok && !strings.Contains(upstream, "://") {
		upstream = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	if u, err := url.Parse(upstream); err == nil && u.Host != "" {
		return u.String()
	}
	return ""
}
