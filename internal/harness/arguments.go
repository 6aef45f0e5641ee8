package harness

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

// call is a call being put together.
type call struct {
	*function
	args    []string
	outputs []output
}

// output is something that a call leaves behind: a pointer, or a struct filled in place.
type output struct {
	object
	returned bool
}

func newCall(f *function) *call { return &call{function: f, args: make([]string, len(f.params))} }

func label(p api.Param, i int) string { return cmp.Or(p.Name, fmt.Sprintf("argument %d", i+1)) }

// fill supplies every argument that is still missing, or says which one is not plain.
func (w *writer) fill(c *call) error {
	for n := len(c.args); n > 0 && c.args[n-1] == "" && c.params[n-1].Optional && c.params[n-1].Role != api.RoleLength; n-- {
		c.args = c.args[:n-1]
	}
	// Handles come first, so that their set-up does not part a call from its variables.
	for _, handles := range []bool{true, false} {
		for i := range c.args {
			p := c.params[i]
			if c.args[i] != "" || p.Role == api.RoleLength || (p.Role == api.RoleHandle) != handles {
				continue
			}
			var err error
			if c.args[i], err = w.argument(c, i); err != nil {
				return fmt.Errorf("%s %w", label(p, i), err)
			}
		}
	}
	return nil
}

var errNotPlain = errors.New("has no plain value")

func (w *writer) argument(c *call, i int) (string, error) {
	p := c.params[i]
	name := words(p.Name)
	switch t := p.Type.Value(); {
	case p.Role == api.RoleHandle:
		return w.handle(c, p)
	case p.Role == api.RoleScalar:
		return w.scalar(c.function, p)
	case p.Role == api.RoleOut:
		return w.out(c, p)
	case p.Role == api.RoleSpan && !t.Elem.Const && (t.Elem.IsByte() || t.Elem.Kind == api.Void):
		return w.outputBuffer(c, i)
	case p.Role == api.RoleContainer && p.Type.Kind == api.Reference && !t.Const:
		v := w.variable(p.Name)
		w.line("%s %s;", w.spell(t), v)
		return v, nil
	case p.Role == api.RoleString && t.Elem.Const && (slices.Contains(name, "mode") || p.Name == "" && i > 0 && c.params[i-1].Role == api.RolePath && slices.Contains(c.words, "open")):
		return `"r"`, nil
	case t.Kind == api.Pointer && p.Role != api.RoleSpan && mayBeNull(c.function, p):
		return w.null(), nil
	case p.Role == api.RoleString && t.Elem.Const && name.Any(api.Vocab("encoding charset")):
		return w.text(t, `"UTF-8"`), nil
	case (p.Role == api.RoleString && t.Elem.Const && name.Any(api.Vocab("url uri")) || p.Role == api.RolePath) && c.reads() && c.hasBytes():
		return w.text(t, `"input"`), nil // a name for messages
	case p.Role == api.RoleBuffer, p.Role == api.RoleString && !t.Elem.Const:
		return "", errors.New("has no stated size")
	case p.Role == api.RoleCallback:
		return "", errors.New("is a callback")
	}
	return "", errNotPlain
}

// hasBytes reports a parser of memory whose path parameter can only be a label.
func (f *function) hasBytes() bool {
	return !f.words.Any(api.Vocab("to file")) && !slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Role == api.RolePath && words(p.Name).Any(outputNames) }) &&
		slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Role == api.RoleSpan && p.Type.Elem.Const })
}

// mayBeNull reports whether f's comment allows p to be NULL.
func mayBeNull(f *function, p api.Param) bool {
	if p.Name == "" {
		return false
	}
	return regexp.MustCompile(`(?i)\b` + regexp.QuoteMeta(p.Name) + `\b[^.@;]{0,50}\b(may|can|should) (currently )?be (set to )?null|\b` +
		regexp.QuoteMeta(p.Name) + `\b[^.@;]{0,30}\b(or null|optional)\b`).MatchString(f.Doc)
}

var (
	alwaysTrue  = api.Vocab("final last terminate finish eof read input copy")
	alwaysFalse = api.Vocab("terminated own owns owner ownership free close take adopt write trusted unsafe unchecked skip verbose verbosity debug small padded")
	zeroWords   = api.Vocab("flag flags option options opts seed crc adler flush desired req")
	neutral     = api.Vocab("default auto undefined none unspecified")
	invalid     = api.Vocab("unknown invalid error")
)

func (w *writer) scalar(f *function, p api.Param) (string, error) {
	name, t := words(p.Name), p.Type
	truth := map[bool]string{true: "1", false: "0"}
	if t.Kind == api.Bool && w.cxx {
		truth = map[bool]string{true: "true", false: "false"}
	}
	flag := isBoolean(t) || t.Name == "int" && (len(name) == 1 || name.Any(api.Vocab("is do should")))
	switch {
	case t.Kind == api.Enum:
		values := slices.DeleteFunc(slices.Clone(w.lib.Enums[t.Name]), func(v string) bool { return invalid[api.Split(v).Last()] })
		if len(values) == 0 {
			break
		}
		i := slices.IndexFunc(values, func(v string) bool { return neutral[api.Split(v).Last()] || api.Split(v).Last() == "read" })
		return values[max(i, 0)], nil
	case flag && name.Any(alwaysFalse):
		return truth[false], nil
	case flag && name.Any(alwaysTrue):
		return truth[!name.Any(api.Vocab("no without"))], nil
	case isBoolean(t) && p.Name != "", flag && name.Any(api.Vocab("strict lenient pretty")):
		return "size % 2 == 1", nil
	case t.Kind == api.Integer && (name.Any(zeroWords) || p.Name == "" && typeWords(t).Any(zeroWords)):
		return "0", nil
	case t.Kind == api.Integer && slices.Contains(name, "depth") && name.Any(api.Vocab("max limit")) && f.reads():
		return "32", nil
	}
	return "", errNotPlain
}

var (
	oneNumber = api.Vocab(`len length size count n num w h x y width height depth channels comp components bpp stride err error errcode
		status code consumed used written read line column version type kind format id flags found ok valid rate`)
	inOut      = api.Vocab("pos position offset off index idx cursor state avail capacity cap limit memlimit remaining left")
	convertors = api.Vocab("decode decompress uncompress unpack convert utf hash digest to samples pixels")
)

// out declares the variable that an out-parameter points to.
func (w *writer) out(c *call, p api.Param) (string, error) {
	t, name := *p.Type.Elem, words(p.Name)
	o := object{name: w.variable(cmp.Or(p.Name, noun(t))), t: t}
	argument := object{name: o.name, inPlace: true}.as(p.Type)
	switch {
	case t.Kind == api.Pointer:
		// A pointer to a pointer is often a cursor, which the function reads first.
		if t.Elem.Kind == api.Func || t.Handle() == "" && !name.Any(outputNames) && !name.Any(api.Vocab("end endptr err error errmsg msg message tail rest")) {
			return "", errNotPlain
		}
		w.line("%s = %s;", declare(w.spell(t), o.name), w.null())
		c.outputs = append(c.outputs, output{object: o})
	case name.Last() == "pos" && slices.ContainsFunc(c.params, func(q api.Param) bool { return q.Role == api.RoleSpan && q.Name == name[0] }):
		w.line("%s = 0;", declare(w.spell(t), o.name)) // where in that span to start
	case name.Any(inOut) && !name.Any(api.Vocab("err error")):
		return "", errors.New("may be read as well as written")
	case p.Type.Kind == api.Reference, t.Kind == api.Enum, isBoolean(t), name.Any(oneNumber), strings.HasSuffix(name.Last(), "len"),
		(p.Name == "" || name.Any(outputNames) || name.Any(api.Vocab("value val retval"))) && (t.Bits >= 32 || t.Name == "double") && !c.words.Any(convertors) && !strings.HasSuffix(c.words.Last(), "s"):
		w.line("%s%s;", declare(w.spell(t), o.name), map[bool]string{true: "{}", false: " = 0"}[w.cxx])
	default:
		return "", errors.New("may be an array of no stated size")
	}
	return argument, nil
}

var saysCapacity = regexp.MustCompile(`(?i)(on|upon) (entry|input)|capacity|in[,/ ]+out\b|initially|available (space|size)`)

// outputBuffer passes a heap block and its capacity.
func (w *writer) outputBuffer(c *call, i int) (string, error) {
	p := c.params[i]
	count := c.params[p.Extent.Count]
	// A length behind a pointer may be only a result, unless the caller could not know how much room to give.
	if count.Type.Indirect() && !p.Extent.End && !saysCapacity.MatchString(c.Doc) &&
		!words(count.Name).Any(api.Vocab("cap capacity avail max")) && !c.words.Any(api.Vocab("decompress uncompress inflate")) {
		return "", errors.New("has a length that may be only a result")
	}
	if t := count.Type; t.Bits > 0 && t.Bits < 16 || t.Indirect() && !p.Extent.End && t.Elem.Bits < 16 {
		return "", errNotPlain
	}
	// A small block shows a capacity that is ignored, and a large one lets the work finish.
	add(&w.setup, "size_t capacity = size % 4 == 3 ? 16 : 32000;")
	name := w.variable(cmp.Or(p.Name, "out"))
	w.allocate("uint8_t", name, "capacity")
	c.args[i] = w.cast(p.Type, "uint8_t *", name)
	w.extent(c.function, i, c.args, func(t api.Type) string { return w.cast(t, "size_t", "capacity") })
	return c.args[i], nil
}
