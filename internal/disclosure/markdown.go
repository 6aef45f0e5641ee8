package disclosure

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/prose"
	"anvil/internal/record"
)

// Underscores inside a word are no markup, and escaping them would spoil every function's name.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>&|~#$]|\\b_+|_+\\b|://|(?i:www)\\.")

var listMarker = regexp.MustCompile(`^(\d+)([.)](?: |$))|^([-+=])`)

// Escape makes anyone's text one line of Markdown that shows as typed, with no link, image or HTML.
func Escape(text string) string {
	text = markup.ReplaceAllStringFunc(prose.Line(text), func(m string) string {
		switch m[0] {
		case '_':
			return strings.Repeat(`\_`, len(m))
		case 'w', 'W':
			return m[:3] + `\.`
		}
		return `\` + m
	})
	return listMarker.ReplaceAllString(text, `$1\$2$3`)
}

// Page builds Markdown. Every argument is escaped; only the format is markup.
type Page struct{ strings.Builder }

// Line adds one line.
func (p *Page) Line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = Escape(text)
	}
	fmt.Fprintf(p, format+"\n", args...)
}

// Field adds a list item, unless its value is empty.
func (p *Page) Field(name string, values ...string) {
	if value := strings.Join(slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }), ", "); value != "" {
		p.Line("- "+name+": %s", value)
	}
}

var meanings = map[record.Rung]string{
	record.Unverified:      "No check has shown this. It is a suspicion.",
	record.StaticOnly:      "Static analysis supports this. No run has shown it.",
	record.Reproduced:      "A test driver shows the fault. That it can be reached through the public interface has not been shown.",
	record.PublicAPI:       "The fault shows through the public interface. It has not been shown in a real application.",
	record.RealApplication: "The fault shows in a real program, built with sanitizers. It has not been shown in a stock one.",
	record.PlatformShown:   "A stock program, with no sanitizer, dies on the input.",
	record.DisclosureReady: "A person signed this off. Each rung that runs code either held or is waived.",
}

// Verdict says in a sentence or two what the evidence amounts to, with every waiver.
func (a *Account) Verdict() string {
	verdict := fmt.Sprintf("Evidence: %s. %s", a.Evidence, meanings[a.Evidence])
	if a.Shown.Flaky {
		verdict += fmt.Sprintf(" It is flaky: it showed in %d of %d runs.", a.Shown.Hits, a.Shown.Runs)
	}
	for _, w := range a.Waivers {
		verdict += fmt.Sprintf(" Waived, so not shown: %s (%s).", w.Rung, w.Reason)
	}
	return verdict
}

// Tell writes the account as sections under headings of the given depth.
func (a *Account) Tell(p *Page, depth int) {
	heading := "\n" + strings.Repeat("#", depth) + " %s\n"
	p.Line("%s", a.Verdict())
	p.Line(heading, "What the checks show")
	for _, s := range a.Steps {
		p.Line("- **%s**: %s", string(s.Check), strings.TrimSuffix(s.Outcome+": "+s.Summary, ": "))
		for _, detail := range s.Details {
			p.Line("  - %s", detail)
		}
	}
	if a.Shown.ID != "" {
		p.Line(heading, "The fault")
		a.tellFault(p)
		p.Line(heading, "Versions")
		a.tellVersions(p)
	}
	p.Line(heading, "The reporter's assessment")
	p.Line("These are statements, and not the results of checks.\n")
	p.Field("Finding", a.ID)
	p.Field("Place", a.Place(), a.Function)
	p.Field("Cause", a.Cause)
	p.Field("Reachability", a.Reachability)
	p.Field("Weakness", a.CWE)
	p.Field("Severity", string(a.Severity))
	if a.CVSS != "" {
		p.Field("CVSS", fmt.Sprintf("%.1f (%s)", a.Score, a.CVSS))
	}
	own, _ := a.Names()
	p.Field("Known as", own...)
}

func (a *Account) tellFault(p *Page) {
	r := a.Shown
	path := make([]string, len(r.Stack))
	for i, frame := range r.Stack {
		path[len(path)-1-i] = fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line)
	}
	p.Field("Kind", r.Signature.Kind)
	p.Field("Calls", strings.Join(path, " → "))
	p.Field("Rate", fmt.Sprintf("%d of %d runs", r.Hits, r.Runs))
	p.Field("Build configuration", cmp.Or(r.Config, record.DefaultConfig))
	p.Field("Compiler", a.Veil.Text(r.Toolchain))
	p.Field("Built against", r.Dependencies...)
	p.Field("Checked on", string(record.DateOf(r.Time)))
	if a.Trace != "" {
		p.WriteString("\n" + prose.Fenced(a.Trace))
	}
}

func (a *Account) tellVersions(p *Page) {
	p.Field("Shown on", Revision(a.Shown))
	if a.Bisect.ID == "" {
		p.Line("- It has not been bisected, so no range of versions is claimed.")
		return
	}
	p.Field("Bisected", a.Bisect.Summary)
	p.Field("Affected releases", a.Bisect.Range.Releases...)
}
