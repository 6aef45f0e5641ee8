package api

import (
	"regexp"
	"slices"
	"strings"
)

// Extent says which parameters give a span's length.
type Extent struct {
	Count   int  // index of the count, which may be passed through a pointer, or of the end pointer
	Size    int  // index of the element size in a size × count pair, or -1
	End     bool `json:",omitempty"` // Count is a pointer to one past the last element
	InBytes bool `json:",omitempty"` // the count is of bytes although the elements are wider
}

var (
	lengthWords = Vocab("len length size sz siz n nb num number count cnt bytes byte cb cch cap capacity avail available nmemb nitems nelem nelems")
	lengthLike  = Vocab("len length")
	countWords  = Vocab("n num count cnt nmemb nitems nelem nelems")
	limitWords  = Vocab("max maximum limit")
	byteWords   = Vocab("bytes byte cb")
	// Words that add nothing to a name, and words for the memory itself.
	fillerWords = Vocab("p ptr pp i u ui ul dw z psz sz of the max maximum in total")
	memoryWords = Vocab("buf buff buffer data mem memory str string text input src source content chunk msg message blob payload array items elements elems chars")
	outputWords = Vocab("out output dst dest destination result")
	notLengths  = Vocab(`flag flags level mode option options offset off pos position index idx depth width height stride
		pitch bits bit line lines row rows column columns window type kind id version used consumed written read needed required min`)
	labelWords   = Vocab("name key mode version format fmt encoding url uri label tag type prefix suffix id")
	contextWords = Vocab("user userdata opaque ctx context arg cookie priv private closure client handle state self")
	codedWords   = Vocab("compressed encoded packed")
	beginWords   = Vocab("begin start first beg")
	endWords     = Vocab("end last limit stop")
	gluedLength  = regexp.MustCompile(`^(.+?)(length|len|size|siz|sz|cap|count|bytes)$`)
)

// nameWords also parts names that are run together, such as buflen and nbytes.
func nameWords(name string) Words {
	var words Words
	for _, w := range Split(name) {
		if m := gluedLength.FindStringSubmatch(w); m != nil && !lengthWords[w] {
			words = append(words, m[1], m[2])
		} else {
			words = append(words, w)
		}
	}
	return words
}

// stem is what a name is about: "src" for src_len, pSrc and nSrcBytes.
func stem(name string) string {
	words := nameWords(name).Without(lengthWords)
	if short := words.Without(fillerWords); len(short) > 0 {
		words = short
	}
	if short := words.Without(memoryWords); len(short) > 0 {
		words = short
	}
	return strings.TrimSuffix(strings.Join(words, ""), "s")
}

// pairSpans gives each pointer its length, taking the surest signs first.
func (a *API) pairSpans(f Function) {
	if slices.ContainsFunc(Split(f.Base()), func(w string) bool { return strings.HasSuffix(w, "realloc") }) {
		return // the size is the one wanted, not the one held
	}
	ps := f.Params
	pair := func(matches func(i, j int) bool) {
		for i := range ps {
			for j := range ps {
				if i != j && a.mayBeSpan(ps[i]) && ps[j].Role != RoleLength && ps[j].Role != RoleSpan && matches(i, j) {
					bind(ps, i, j)
				}
			}
		}
	}
	pair(func(i, j int) bool { return j == i+1 && isEnd(ps[i], ps[j]) })
	pair(func(i, j int) bool {
		return mayBeLength(ps[i], ps[j]) && stem(ps[j].Name) != "" && stem(ps[j].Name) == stem(ps[i].Name)
	})
	pair(func(i, j int) bool { return j == i+2 && (inThenOut(ps, i) || inThenOut(ps, i-1)) })
	pair(func(i, j int) bool { return j == i+1 && mayBeLength(ps[i], ps[j]) && suits(ps[i], ps[j]) })
	pair(func(i, j int) bool {
		return j == i-1 && ps[j].Name != "" && ps[j].Role == RoleScalar && mayBeLength(ps[i], ps[j]) && suits(ps[i], ps[j])
	})
}

// inThenOut reports an input and an output at i, followed by their two lengths in the same order.
func inThenOut(ps []Param, i int) bool {
	if i < 0 || i+3 >= len(ps) {
		return false
	}
	in, out, size, room := ps[i], ps[i+1], ps[i+2], ps[i+3]
	if in.Type.Kind != Pointer || out.Type.Kind != Pointer || !in.Type.Elem.Const || out.Type.Elem.Const || in.Role == RolePath ||
		size.Type.Kind != Integer || room.Type.Kind != Integer || !mayBeLength(in, size) || !mayBeLength(out, room) {
		return false
	}
	about := nameWords(size.Name).Without(lengthWords).Without(fillerWords).Without(memoryWords)
	limit := nameWords(room.Name)
	return len(about.Without(codedWords)) == 0 && Split(out.Name).Any(outputWords) && (limit.Any(outputWords) || limit.Any(limitWords) || limit.Any(Vocab("cap capacity")))
}

func bind(ps []Param, i, j int) {
	e := &Extent{Count: j, Size: -1, End: ps[j].Role != RoleOut && ps[j].Role != RoleScalar}
	e.InBytes = ps[i].Type.Elem.Bits > 8 && nameWords(ps[j].Name).Any(byteWords)
	if k := j + 1; j == i+1 && k < len(ps) && ps[i].Type.Elem.Kind == Void && ps[j].Role == RoleScalar && ps[k].Role == RoleScalar {
		switch {
		case isElementSize(ps[j]) && isCount(ps[k]):
			e.Size, e.Count = j, k
		case isCount(ps[j]) && isElementSize(ps[k]):
			e.Size = k
		}
	}
	ps[i].Role, ps[i].Extent, ps[e.Count].Role = RoleSpan, e, RoleLength
	if e.Size >= 0 {
		ps[e.Size].Role = RoleLength
	}
}

func isElementSize(p Param) bool { return nameWords(p.Name).Last() == "size" }

func isCount(p Param) bool {
	words := nameWords(p.Name)
	return words.Any(countWords) && len(words.Without(countWords).Without(memoryWords)) == 0
}

func (a *API) mayBeSpan(p Param) bool {
	if p.Type.Kind != Pointer {
		return false
	}
	words := Split(p.Name)
	several := p.Array || words.Any(Vocab("array list argv")) || strings.HasSuffix(words.Last(), "s") && !strings.HasSuffix(words.Last(), "ss") && len(words.Last()) > 3
	switch p.Role {
	case RoleString, RolePath:
		return true
	case RoleBuffer:
		return p.Type.Elem.Kind != Void || !words.Any(contextWords)
	case RoleHandle:
		_, complete := a.Records[p.Type.Elem.Name]
		return complete && several
	case RoleOut, RoleOther:
		if p.Type.Elem.Kind == Pointer {
			return several && (p.Type.Elem.Const || p.Type.Elem.Elem.Const)
		}
		return p.Type.Elem.IsNumber() && !nameWords(p.Name).Any(lengthWords) && (several || words.Any(memoryWords) || words.Any(outputWords))
	}
	return false
}

func isEnd(begin, end Param) bool {
	if end.Type.Kind != Pointer || end.Type.Elem.Kind != begin.Type.Elem.Kind || end.Type.Elem.Name != begin.Type.Elem.Name || begin.Type.Elem.Kind == Pointer {
		return false
	}
	from, to := Split(begin.Name), Split(end.Name)
	about := to.Without(endWords).Without(fillerWords).Without(memoryWords)
	// start_tag and end_tag are two strings, but beginDoc and endDoc are one range.
	return to.Any(endWords) && !to.Any(labelWords) && (len(about) == 0 || slices.Equal(about, from.Without(beginWords).Without(fillerWords).Without(memoryWords)))
}

// mayBeLength reports whether n, by its type and name, could count what p points to.
func mayBeLength(p, n Param) bool {
	t := n.Type
	if n.Role == RoleOut {
		t = *t.Elem
	}
	if t.Kind != Integer {
		return false
	}
	words := nameWords(n.Name)
	readOnly := p.Type.Elem.Const
	// A limit on a string does not promise that so many bytes are there.
	if words.Without(Vocab(strings.Join(Split(p.Name), " "))).Any(notLengths) || readOnly && p.Role != RoleBuffer && words.Any(limitWords) {
		return false
	}
	if words.Any(lengthWords) || !readOnly && words.Any(limitWords) {
		return true
	}
	sized := slices.ContainsFunc(t.Aliases, func(alias string) bool { return nameWords(alias).Any(lengthWords) })
	return n.Role == RoleScalar && len(n.Name) <= 1 && (sized || n.Name == "l" || n.Name == "" && p.Role == RoleBuffer && p.Type.Elem.IsByte())
}

// suits reports whether a length that merely stands next to p is p's own.
func suits(p, n Param) bool {
	words := nameWords(n.Name)
	about := words.Without(lengthWords).Without(fillerWords).Without(memoryWords)
	readOnly := p.Type.Elem.Const
	switch {
	case readOnly && (n.Role == RoleOut || about.Any(outputWords)):
		return false // the size of a result
	case p.Role == RolePath, p.Role == RoleString && readOnly && Split(p.Name).Any(labelWords):
		return len(about) == 0 && words.Any(lengthLike) && !words.Any(memoryWords)
	case p.Role == RoleString && readOnly && slices.Equal(words, Words{"count"}):
		return len(n.Type.Aliases) > 0 // an int count after a string is seldom of its bytes
	case p.Role == RoleHandle:
		return isCount(n)
	case p.Role == RoleBuffer && n.Role == RoleScalar:
		return true
	}
	return len(about.Without(outputWords)) == 0
}
