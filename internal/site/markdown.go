package site

import (
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"anvil/internal/prose"
)

// longestBody is how much of a body or a log a page shows.
const longestBody = 256 << 10

// The parsers of raw HTML are left out, so that markup in a body is text.
var bodies = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), is(parser.NewHTMLBlockParser()))...),
		parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), is(parser.NewRawHTMLParser()))...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough),
	goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(guarded{}, 1))),
)

func is(p any) func(util.PrioritizedValue) bool {
	return func(v util.PrioritizedValue) bool { return v.Value == p }
}

func markdown(body string) (template.HTML, error) {
	if strings.TrimSpace(body) == "" {
		return "", nil
	}
	var out strings.Builder
	err := bodies.Convert([]byte(prose.Clip(body, longestBody)), &out)
	if len(body) > longestBody {
		out.WriteString(`<p class="notice">The rest is in the record.</p>`)
	}
	return template.HTML(out.String()), err
}

// guarded renders whatever could make a browser fetch or run something.
type guarded struct{}

func (guarded) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindLink, func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		return ast.WalkContinue, anchor(w, n.(*ast.Link).Destination, entering)
	})
	// An image becomes a link to it, which loads nothing until it is followed.
	r.Register(ast.KindImage, func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		err := anchor(w, n.(*ast.Image).Destination, entering)
		if entering && err == nil {
			_, err = w.WriteString("image: ")
		}
		return ast.WalkContinue, err
	})
	r.Register(ast.KindAutoLink, func(w util.BufWriter, source []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		err := anchor(w, n.(*ast.AutoLink).URL(source), entering)
		if entering && err == nil {
			_, err = w.Write(util.EscapeHTML(n.(*ast.AutoLink).Label(source)))
		}
		return ast.WalkContinue, err
	})
	// A page has one h1, and it is not the body's.
	r.Register(ast.KindHeading, func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		tag := "h" + string("234566"[n.(*ast.Heading).Level-1]) + ">"
		if !entering {
			tag = "/" + tag
		}
		_, err := w.WriteString("<" + tag)
		return ast.WalkContinue, err
	})
}

var followable = regexp.MustCompile(`(?i)^(https?://|mailto:)`)

// anchor opens or closes a link. One that leads anywhere but the web or mail keeps only its text.
func anchor(w util.BufWriter, destination []byte, entering bool) (err error) {
	switch ok := followable.Match(destination); {
	case ok && entering:
		_, err = w.WriteString(`<a rel="noreferrer" href="` + string(util.EscapeHTML(util.URLEscape(destination, true))) + `">`)
	case ok:
		_, err = w.WriteString("</a>")
	}
	return err
}
