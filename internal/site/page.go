package site

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
	"anvil/web"
)

// policy lets a page load the site's own files and nothing else, and run no inline script or style.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'"

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"chip": chip, "rung": rung, "words": words, "shows": shows, "markdown": markdown,
		"when": when, "span": span, "dollars": dollars, "percent": percent, "join": join, "quoted": quoted,
		"count": prose.Count, "large": prose.Large, "rev": prose.Rev,
		"statuses":   func() []record.Status { return record.Statuses },
		"ladder":     func() []record.Rung { return record.Ladder },
		"severities": func() []record.Severity { return record.Severities },
	}).ParseFS(web.FS, "templates/*.html"))
})

// page is one file of the site, yet to be rendered.
type page struct {
	file, title string
	section     string // where it lies in the navigation
	template    string
	data        any
}

type section struct{ Name, File string }

var (
	privateSections = []section{
		{"Overview", "index.html"}, {"Targets", "targets.html"}, {"Findings", "findings.html"}, {"Ranking", "ranking.html"},
		{"Patterns", "catalogue.html"}, {"Sessions", "sessions.html"}, {"Disclosure", "disclosure.html"}, {"Methodology", "methodology.html"},
	}
	publicSections = []section{{"Findings", "index.html"}}
)

// shell is what surrounds a page. Thousands share one, so it is rendered once and cut at the gaps.
type shell struct {
	Root, Section string
	Public        bool
}

const gap = "@gap@"

func (shell) Title() string  { return gap }
func (shell) Main() string   { return gap }
func (shell) Policy() string { return policy }

func (s shell) Sections() []section {
	if s.Public {
		return publicSections
	}
	return privateSections
}

var shells sync.Map

func (s shell) pieces() ([]string, error) {
	if known, ok := shells.Load(s); ok {
		return known.([]string), nil
	}
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, "shell", s); err != nil {
		return nil, err
	}
	pieces := strings.Split(out.String(), gap)
	shells.Store(s, pieces)
	return pieces, nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// html renders a page into out. The result is good until out is next used.
func (p page) html(out *bytes.Buffer, public bool) ([]byte, error) {
	pieces, err := shell{strings.Repeat("../", strings.Count(p.file, "/")), p.section, public}.pieces()
	if err != nil {
		return nil, err
	}
	out.Reset()
	out.WriteString(pieces[0] + template.HTMLEscapeString(p.title) + pieces[1])
	if err := templates().ExecuteTemplate(out, p.template, p.data); err != nil {
		return nil, err
	}
	out.WriteString(pieces[2])
	return visible(out.Bytes()), nil
}

// visible spells out control characters. It takes a whole page, so that no field can be missed.
func visible(html []byte) []byte {
	for i, c := range html {
		if c-' ' < 0x7f-' ' || c == '\n' || !utf8.RuneStart(c) {
			continue
		}
		if r, _ := utf8.DecodeRune(html[i:]); r != '\t' && !unicode.IsGraphic(r) {
			return []byte(prose.Text(string(html)))
		}
	}
	return html
}

// render stages n pages, on all cores.
func (f *folder) render(n int, pageAt func(i int) page) error {
	failed := make([]error, n)
	workspace.Each(n, func(i int) {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		p := pageAt(i)
		html, err := p.html(buffer, f.public)
		if failed[i] = err; err == nil {
			failed[i] = f.write(p.file, html)
		}
	})
	return errors.Join(failed...)
}

var assetNames = []string{"assets/app.js", "assets/icon.svg", "assets/style.css"}

func (f *folder) assets() error {
	for _, name := range assetNames {
		content, err := fs.ReadFile(web.FS, name)
		if err == nil {
			err = f.write(name, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
