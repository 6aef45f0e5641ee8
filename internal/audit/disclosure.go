package audit

import (
	"path"

	"anvil/internal/disclosure"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// disclosures checks the reports, the advisories and every CVSS vector.
func (c *targetAudit) disclosures() {
	for _, doc := range c.Findings {
		if doc.Value.CVSS != "" {
			vector(about(c.auditor, doc), doc.Value.CVSS)
		}
	}
	for _, doc := range c.Reports {
		r, problem := doc.Value, about(c.auditor, doc)
		named(problem, "id", r.ID, workspace.Stem(doc.Path))
		named(problem, "target", r.Target, c.Name)
		for i, id := range r.Findings {
			c.finding(problem, at("findings", i), id)
		}
		disclosure.CheckDates(r, problem)
	}
	for _, doc := range c.Advisories {
		a, problem := doc.Value, about(c.auditor, doc)
		named(problem, "id", a.ID, workspace.Stem(doc.Path))
		named(problem, "target", a.Target, c.Name)
		if a.CVSS != "" {
			vector(problem, a.CVSS)
		}
	}
	committed, err := c.head.Files(workspace.ReportsDir(c.Name))
	if err != nil {
		c.unchecked(err)
	}
	for _, file := range committed {
		if path.Ext(file) == ".md" && !c.exists(file) {
			c.Report.Problems = append(c.Report.Problems, record.Problem{File: file, Line: 1, Message: "the report was deleted; restore it with git"})
		}
	}
}

func vector(problem reporter, cvss string) {
	if _, err := disclosure.Score(cvss); err != nil {
		problem("cvss", "%v", err)
	}
}
