package site_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/record"
	"anvil/internal/site"
	"anvil/internal/workspace"
)

const markup = "x\"'><blink>b</blink></title></pre></script><script>window.injected=1</script><img src=//remote.invalid/a.png onerror=injected=1> \x1b[31m\u202e\u009b " +
	"![i](https://remote.invalid/b.png) [j](javascript:injected=1) [k](JaVaScRiPt&colon;injected=1) <javascript:injected=1> [d](data:text/html,x) &#27;[2J " +
	"unbrokenunbrokenunbrokenunbrokenunbrokenunbrokenunbrokenunbrokenunbroken"

// freeText sets every string in a record that its schema lets be anything, except those named.
// It finds them by trying, so a field that records gain later is filled too.
func freeText[T record.Record](doc *record.Doc[T], kind string, text func(field string) string, except ...string) {
	var walk func(v reflect.Value, field string)
	sound := func() bool {
		_, err := (&record.Doc[T]{Value: doc.Value}).Render()
		return err == nil
	}
	walk = func(v reflect.Value, field string) {
		if slices.Contains(except, strings.TrimPrefix(field, kind+".")) {
			return
		}
		switch v.Kind() {
		case reflect.String:
			old := v.String()
			if v.SetString(text(field)); !sound() {
				v.SetString(old)
			}
		case reflect.Slice:
			if v.Len() == 0 && v.Type().Elem().Kind() == reflect.String {
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
				if v.Index(0).SetString(text(field)); !sound() {
					v.SetZero()
				}
				return
			}
			for i := range min(v.Len(), 1) {
				walk(v.Index(i), field)
			}
		case reflect.Struct:
			for f, value := range v.Fields() {
				if f.IsExported() {
					walk(value, field+"."+f.Name)
				}
			}
		}
	}
	walk(reflect.ValueOf(&doc.Value).Elem(), kind)
	doc.Body = text(kind+".Body") + "\n\n<div>\n" + text(kind+".Body") + "\n</div>\n\n```\n" + text(kind+".Body") + "\n```\n"
}

// fillWith commits a target with a published finding and an unpublished duplicate, whose free text all comes from text.
func (m *maker) fillWith(text func(field string) string) (published, hidden record.Finding) {
	t := m.target("lib", 2)
	t.Modules[0].Note, t.Modules[1].Note, t.Modules[2].Name = text("target.Note"), text("target.Note"), "a "+text("target.Module")
	target := &record.Doc[record.Target]{Path: workspace.TargetPath(t.Name), Value: t}
	freeText(target, "target", text, "Source", "Pin", "MappedAt", "Build", "Depends", "PublicHeaders", "Policy.File", "Modules.Paths")
	put(m, target)
	s := m.session(t, m.now)
	freeText(s, "session", text, "ID", "Reviewed")
	var ids []string
	for _, kind := range []string{"published", "hidden"} {
		doc, stack := m.finding(t, m.now)
		stack[0].Function, stack[1].File = text(kind+".Function"), text(kind+".File")
		m.prove(t, &doc.Value, stack, 3, func(r *record.Doc[record.Receipt]) {
			r.Value.Signer, r.Value.Seal = "not yet", "not yet"
			freeText(r, kind+"-receipt", text, "ID", "Signature", "Entry", "Stack", "Signer", "Seal")
		})
		freeText(doc, kind, text, "Session", "Module", "Signature", "Entry", "Driver", "Input", "Control", "CVSS", "Imported")
		f := &doc.Value
		f.Session, f.Module, ids = s.Value.ID, "container", append(ids, f.ID)
		if f.Status = record.Published; kind == "hidden" {
			f.Status, f.DuplicateOf, hidden = record.Duplicate, ids[0], *f
		} else {
			published = *f
		}
		put(m, doc)
	}
	s.Value.Findings = ids
	put(m, s)
	r := &record.Doc[record.Report]{Path: workspace.ReportsDir("lib") + "/lib-r0a1b2c.md", Value: record.Report{
		Format: record.Format, ID: "lib-r0a1b2c", Target: "lib", Title: "t", Findings: ids, Reported: "2020-01-01", CVEs: []string{"CVE-2020-99999"},
		Timeline: []record.Event{{Date: "2020-01-01", Kind: record.EventSent}},
	}}
	freeText(r, "report", text)
	put(m, r)
	for _, doc := range m.catalogue.Patterns {
		doc.Value.Title, doc.Body = text("pattern.Title"), text("pattern.Body")
		put(m, doc)
	}
	m.commit(strings.ReplaceAll(text("commit"), "\x1b", ""))
	return published, hidden
}

func TestMarkupAndEscapesStayText(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.fillWith(func(string) string { return markup })
	live := regexp.MustCompile(`(?i)<blink|<script>|<img src=/|<img[^>]*remote|href="(javascript|data)|[\x1b\x{202e}\x{9b}]`)
	for _, o := range []site.Options{{}, {Public: true}} {
		shown := 0
		for name, content := range contents(t, m.build(o)) {
			if at := live.FindStringIndex(content); at != nil {
				t.Errorf("%s holds %q", name, content[max(at[0]-80, 0):at[1]])
			}
			shown += strings.Count(content, "&lt;blink&gt;")
		}
		if shown < 5 {
			t.Errorf("the text shows only %d times", shown)
		}
	}
}

func TestPublicSiteHoldsOnlyWhatWasPublished(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	published, hidden := m.fillWith(func(field string) string { return "canary(" + field + ")" })
	all := func(o site.Options) (text string) {
		for name, content := range contents(t, m.build(o)) {
			text += name + "\n" + content
		}
		return text
	}
	public, got := all(site.Options{Public: true}), map[string]bool{}
	for _, match := range regexp.MustCompile(`canary\(([^)]*)\)`).FindAllStringSubmatch(public, -1) {
		got[match[1]] = true
	}
	want := map[string]bool{
		"published.Title": true, "published.Cause": true, "published.Reachability": true, "published.File": true, "published.Function": true, "published-receipt.Rev": true,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-may be public +is public\n%s", diff)
	}
	target, err := m.Target("lib")
	must(t, err)
	secrets := []string{hidden.ID, published.Session, "lib-r0a1b2c", "CVE-2020-99999", target.Value.Source}
	private := all(site.Options{})
	for _, secret := range append(secrets, "canary(hidden.Title)", "canary(session.Handoff)", "canary(commit)", "canary(published.Body)") {
		if !strings.Contains(private, secret) || strings.Contains(public, secret) {
			t.Errorf("%s belongs in the private site alone", secret)
		}
	}

	// Work that is not published changes no byte.
	before := contents(t, m.build(site.Options{Public: true}))
	doc, _ := m.finding(m.target("other", 1), m.now)
	put(m, doc)
	if diff := cmp.Diff(before, contents(t, m.build(site.Options{Public: true}))); diff != "" {
		t.Error(diff)
	}

	// Nor can a published finding's own words point at it.
	secrets = append(secrets, doc.Value.ID, strings.ToUpper(hidden.ID[len("lib-"):]), m.Root+"/data", "/home/someone/crash", "data/findings/lib/"+hidden.ID+".md")
	setCause := func(f *record.Finding) {
		f.Cause = "Like " + published.ID + ", see " + strings.Join(secrets, ", ") + "."
	}
	_, err = workspace.Update(m.Workspace, workspace.FindingPath(published), setCause)
	must(t, err)
	public = all(site.Options{Public: true})
	for _, secret := range secrets {
		if strings.Contains(public, secret) {
			t.Errorf("the cause gave away %s", secret)
		}
	}
	if !strings.Contains(public, "Like "+published.ID+", see [withheld]") {
		t.Error("the rest of the cause is missing")
	}

	// A finding that is taken back leaves the site.
	_, err = workspace.Update(m.Workspace, workspace.FindingPath(published), func(f *record.Finding) { f.Status = record.Fixed })
	must(t, err)
	if strings.Contains(all(site.Options{Public: true}), published.ID) {
		t.Error("the finding is still there")
	}
	if _, err := os.Stat(filepath.Join(m.Cache("public"), "findings")); err == nil {
		t.Error("its folder is still there")
	}
}
