package site

import (
	"bytes"
	"html/template"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"anvil/internal/codemap"
	"anvil/internal/source"
)

const (
	largestSource = 16 << 20
	longestLine   = 400
)

var keywords = slices.Sorted(strings.FieldsSeq(`
	as async auto await bool break case catch char class const constexpr continue def default defer delete do double elif else enum
	except extern false finally float fn for from func function goto if import in inline int let long namespace new nil None not null NULL
	nullptr package private protected public raise return self short signed size_t sizeof static struct switch template this throw true
	try typedef typename uint16_t uint32_t uint64_t uint8_t union unsigned using var virtual void volatile while with yield`))

// listings highlights files of one pinned tree, each at most once.
type listings struct {
	tree  *source.Tree
	files sync.Map // of func() *listing, by path
}

type listing struct {
	text   []byte
	starts []int // of each line, and then the end
	spans  []codemap.Span
}

func (ls *listings) read(file string) *listing {
	if f, ok := ls.tree.File(file); !ok || f.Binary || f.Size > largestSource {
		return nil
	}
	text, err := ls.tree.ReadFile(file)
	if err != nil {
		return nil
	}
	text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	l := &listing{text: text, starts: []int{0}, spans: codemap.Spans(file, text)}
	for line := range bytes.Lines(text) {
		l.starts = append(l.starts, l.starts[len(l.starts)-1]+len(line))
	}
	return l
}

// excerpt shows a line, marked, with those around it. It is empty if the tree has no such line.
func (ls *listings) excerpt(file string, line, around int) template.HTML {
	once, ok := ls.files.Load(file)
	if !ok {
		once, _ = ls.files.LoadOrStore(file, sync.OnceValue(func() *listing { return ls.read(file) }))
	}
	l := once.(func() *listing)()
	if l == nil || line < 1 || line >= len(l.starts) {
		return ""
	}
	out := bytes.NewBuffer(append(make([]byte, 0, 2<<10), `<pre tabindex="0">`...))
	for n := max(1, line-around); n <= min(line+around, len(l.starts)-1); n++ {
		tag := "span"
		if n == line {
			tag = "mark"
		}
		out.WriteString("<" + tag + ` data-n="` + strconv.Itoa(n) + `">`)
		l.highlight(out, n)
		out.WriteString("</" + tag + ">")
	}
	return template.HTML(strings.ToValidUTF8(out.String(), "") + "</pre>")
}

func (l *listing) highlight(out *bytes.Buffer, line int) {
	at := l.starts[line-1]
	whole := at + len(bytes.TrimRight(l.text[at:l.starts[line]], "\r\n"))
	end := min(whole, at+longestLine)
	for _, s := range l.spans[sort.Search(len(l.spans), func(i int) bool { return l.spans[i].End > at }):] {
		if s.Start >= end {
			break
		}
		if class := l.classOf(s); class != "" {
			from, to := max(s.Start, at), min(s.End, end)
			template.HTMLEscape(out, l.text[at:from])
			out.WriteString(`<i class="` + class + `">`)
			template.HTMLEscape(out, l.text[from:to])
			out.WriteString("</i>")
			at = to
		}
	}
	template.HTMLEscape(out, l.text[at:end])
	if end < whole {
		out.WriteString("…")
	}
}

func (l *listing) classOf(s codemap.Span) string {
	if s.Kind != codemap.NameSpan {
		return [...]string{codemap.NumberSpan: "n", codemap.StringSpan: "s", codemap.CommentSpan: "c"}[s.Kind]
	}
	if _, ok := slices.BinarySearch(keywords, string(l.text[s.Start:s.End])); ok {
		return "k"
	}
	if bytes.HasPrefix(l.text[s.End:], []byte("(")) {
		return "f"
	}
	return ""
}
