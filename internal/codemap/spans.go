package codemap

import "bytes"

// SpanKind is what a stretch of source is, for a reader.
type SpanKind uint8

// Whatever lies in no span is white space or an operator.
const (
	NameSpan SpanKind = iota + 1
	NumberSpan
	StringSpan
	CommentSpan
)

// Span is a stretch of source, by byte offset.
type Span struct {
	Start, End int
	Kind       SpanKind
}

var spanKinds = [...]SpanKind{nameToken: NameSpan, numberToken: NumberSpan, stringToken: StringSpan, includeToken: StringSpan}

// Spans lists the names, literals and comments of a file, in order.
func Spans(file string, text []byte) []Span {
	var spans []Span
	l := newLexer(Language(file), text)
	for last := 0; ; last = l.end {
		kind := l.next()
		start := l.start
		if kind == endToken {
			start = len(text)
		}
		// The lexer passes over comments, and over the directive before an included path.
		if kind != includeToken && len(bytes.TrimSpace(text[last:start])) > 0 {
			spans = append(spans, Span{last, start, CommentSpan})
		}
		if kind == endToken {
			return spans
		}
		if spanKinds[kind] != 0 {
			spans = append(spans, Span{start, l.end, spanKinds[kind]})
		}
	}
}
