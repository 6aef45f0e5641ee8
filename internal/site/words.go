package site

import (
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"anvil/internal/record"
)

var spaced = strings.NewReplacer("_api_", " API ", "_", " ", "-", " ")

// words spells a status, a rung or any other named constant for reading.
func words(name any) string { return spaced.Replace(reflect.ValueOf(name).String()) }

func label(kind string, name any, text string) template.HTML {
	if text == "" {
		return ""
	}
	escape := template.HTMLEscapeString
	return template.HTML(`<span class="` + kind + " " + escape(reflect.ValueOf(name).String()) + `">` + escape(text) + "</span>")
}

func chip(name any) template.HTML { return label("chip", name, words(name)) }

func rung(r record.Rung) template.HTML { return label("rung", r, words(r)) }

// shows words a flavour's outcome, where "held" would read as good news.
func shows(o record.Outcome) template.HTML {
	switch o {
	case record.Held:
		return label("chip", "shows", "shows it")
	case record.DidNotHold:
		return chip("does-not")
	}
	return chip(o)
}

// quoted sets the commands in one of anvil's sentences, which stand between backquotes, as code.
func quoted(sentence string) template.HTML {
	pieces := strings.Split(template.HTMLEscapeString(sentence), "`")
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = "<code>" + pieces[i] + "</code>"
	}
	return template.HTML(strings.Join(pieces, ""))
}

func when(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") }

func span(seconds int) string {
	switch {
	case seconds >= 100*3600:
		return fmt.Sprintf("%d h", seconds/3600)
	case seconds >= 3600:
		return fmt.Sprintf("%d h %02d min", seconds/3600, seconds/60%60)
	case seconds >= 120:
		return fmt.Sprintf("%d min", seconds/60)
	}
	return fmt.Sprintf("%d s", seconds)
}

func dollars(usd float64) string {
	if usd > 0 && usd < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", usd)
}

// percent rounds down, so that only the whole reads as 100%.
func percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", math.Floor(100*share+1e-9))
}

// length is a share as an SVG length. Charts are drawn with these, since the policy allows no inline style.
func length(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) + "%" }

func ratio(part, whole int) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func join(items []string) string { return strings.Join(items, ", ") }

// fact is one line of a definition list.
type fact struct{ Name, Value, Href string }

type facts []fact

func (fs *facts) add(name, value string) { fs.link(name, value, "") }

func (fs *facts) link(name, value, href string) {
	if value = strings.TrimSpace(value); value != "" {
		*fs = append(*fs, fact{name, value, href})
	}
}

// HTML is written here because a finding's page has dozens of facts, and a template takes ten times as long over each.
func (fs facts) HTML() template.HTML {
	out := append(make([]byte, 0, 96*len(fs)+32), `<dl class="facts">`...)
	for _, f := range fs {
		value := template.HTMLEscapeString(f.Value)
		if f.Href != "" {
			value = `<a href="` + template.HTMLEscapeString(f.Href) + `">` + value + "</a>"
		}
		for _, piece := range [...]string{"<dt>", template.HTMLEscapeString(f.Name), "</dt><dd>", value, "</dd>"} {
			out = append(out, piece...)
		}
	}
	return template.HTML(append(out, "</dl>"...))
}
