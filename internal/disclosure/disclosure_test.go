package disclosure

import (
	"bytes"
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	unsafe "github.com/yuin/goldmark/renderer/html"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func TestScore(t *testing.T) {
	for vector, want := range map[string]string{
		"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H":                    "9.8 critical",
		"CVSS:3.1/AV:L/AC:L/PR:N/UI:R/S:U/C:N/I:N/A:H":                    "5.5 medium",
		"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N":                    "0 info",
		"CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N": "8.7 high",
		"CVSS:3.1/AV:N": "", "CVSS:4.0/": "", "CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H": "", "7.5": "", "": "",
	} {
		var got string
		if score, err := Score(vector); err == nil {
			got = fmt.Sprint(score, " ", Grade(score))
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", vector, got, want)
		}
	}
}

func TestQueue(t *testing.T) {
	d := &workspace.Dossier{Name: "toy"}
	for _, f := range []record.Finding{
		{ID: "mild", Status: record.Confirmed, Severity: "low"}, {ID: "signed", Status: record.Accepted, Evidence: record.DisclosureReady, Severity: "high"},
		{ID: "covered", Status: record.Confirmed}, {ID: "dropped", Status: record.Dropped, Evidence: record.DisclosureReady}, {ID: "early", Status: record.Accepted},
	} {
		d.Findings = append(d.Findings, &record.Doc[record.Finding]{Value: f})
	}
	for _, r := range []record.Report{
		{ID: "public", Reported: "2029-01-01", Due: "2029-02-01", Published: "2029-03-01"},
		{ID: "draft", Findings: []string{"covered"}},
		{ID: "quiet", Reported: "2030-03-01"},
		{ID: "fought", Reported: "2030-01-01", Due: "2030-03-10", Timeline: []record.Event{{Date: "2030-01-05", Kind: record.EventDisputed}, {Date: "2030-01-06", Kind: record.EventReply}}},
		{ID: "late", Reported: "2029-12-01", Due: "2030-03-09", Fixed: "2030-02-01"},
	} {
		d.Reports = append(d.Reports, &record.Doc[record.Report]{Value: r})
	}
	var got []string
	// Late in the user's own day, when it is already the next in UTC.
	for _, item := range Queue([]*workspace.Dossier{d}, time.Date(2030, 3, 10, 23, 0, 0, 0, time.FixedZone("", -8*3600))) {
		got = append(got, fmt.Sprint(item.ID, " ", item.State, ": ", item.Sentence))
	}
	if diff := cmp.Diff([]string{
		"late overdue: Sent on 2029-12-01; fixed on 2030-02-01 and not yet published; overdue by 1 day, since 2030-03-09.",
		"fought disputed: Sent on 2030-01-01; disputed on 2030-01-05; due today.",
		"quiet waiting: Sent on 2030-03-01; no reply yet; due in 81 days, on 2030-05-30.",
		"signed unreported: Signed off, and in no report yet.",
		"mild unreported: Confirmed, and in no report yet.",
		"draft draft: Drafted, and not yet sent.",
		"public published: Published on 2029-03-01.",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestEscapedTextRendersAsTyped(t *testing.T) {
	pieces := strings.Split("<b> </b> ![a](b) [x]: http://e.com www.e.com * ** _ __ a_b ` ``` # | \\ &amp; & ~~ - + = 1. 2) > ! $ é word \x1b \n \t", " ")
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(unsafe.WithUnsafe()))
	random, item := rand.New(rand.NewPCG(3, 4)), regexp.MustCompile(`^<ul>\n<li>([^<]*)</li>\n</ul>\n$`)
	for range 5000 {
		var text string
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))] + strings.Repeat(" ", random.IntN(2))
		}
		var out bytes.Buffer
		if err := renderer.Convert([]byte("- "+Escape(text)), &out); err != nil {
			t.Fatal(err)
		}
		if m := item.FindStringSubmatch(out.String()); m == nil || html.UnescapeString(m[1]) != prose.Line(text) {
			t.Fatalf("%q, escaped as %q, renders as %q", text, Escape(text), out.String())
		}
	}
}
