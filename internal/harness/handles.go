package harness

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

var (
	optionNouns  = api.Vocab("options option opts opt params parameters config cfg settings limits")
	contextNouns = api.Vocab("ctx ctxt context state parser decoder reader stream strm lexer session codec allocator arena pool")

	errNoMaker = errors.New("is a handle that nothing plainly makes")
)

// handle supplies a handle argument: one that is live, a new one, or a struct to be filled.
func (w *writer) handle(c *call, p api.Param) (string, error) {
	h := p.Type.Handle()
	if slices.ContainsFunc(c.handles(), func(q api.Param) bool { return handleOf(q) == h && q.Name != p.Name }) {
		return "", errors.New("is one of two handles of the same type")
	}
	for _, o := range slices.Backward(w.live) {
		if o.t.Handle() == h && (p.Type.Elem.Const || !o.t.Elem.Const) {
			return o.as(p.Type), nil
		}
	}
	record, complete := w.lib.Records[h]
	about := slices.Concat(words(p.Name), typeWords(p.Type))
	options := about.Any(optionNouns)
	if options && p.Type.Kind == api.Pointer && (mayBeNull(c.function, p) || !complete && len(w.lib.makers[h]) == 0) {
		return w.null(), nil
	}
	if w.depth < deepest {
		w.depth++
		defer func() { w.depth-- }()
		if made, ok := w.obtain(w.lib.initialisers(p.Type, c.function), w.create, c, p); ok {
			return made.as(p.Type), nil
		}
		if made, ok := w.obtain(w.lib.factoriesFor(p.Type, c.function), w.produce, c, p); ok {
			return made.as(p.Type), nil
		}
	}
	switch {
	case !record.Creates:
		return "", errNoMaker
	case !record.Plain, p.Name == "this", options && w.cxx:
		// A C++ class sees to its own state.
		w.live = append(w.live, w.hold(p))
		return w.live[len(w.live)-1].as(p.Type), nil
	case p.Type.Elem.Const, options, about.Any(contextNouns), w.lib.needsSetUp(p.Type, c.function):
		return "", errNoMaker
	}
	o := w.hold(p)
	c.outputs = append(c.outputs, output{object: o})
	return o.as(p.Type), nil
}

// obtain makes and configures p's object with the first of makers that can be called.
func (w *writer) obtain(makers []*function, use func(*function, api.Param) error, c *call, p api.Param) (made object, ok bool) {
	for _, maker := range makers {
		if w.try(func() error {
			if err := use(maker, p); err != nil {
				return err
			}
			made = w.live[len(w.live)-1]
			return w.configure(made, c.function)
		}) == nil {
			return made, true
		}
	}
	return object{}, false
}

// needsSetUp reports a struct that is more than a place for f's results.
func (lib *library) needsSetUp(t api.Type, f *function) bool {
	h := t.Handle()
	fields := lib.Records[h].Fields
	if len(fields) == 0 || len(lib.makers[h]) > 0 {
		return true
	}
	for _, field := range fields {
		switch ft := field.Type; {
		case ft.Kind == api.Pointer && ft.Elem.Kind == api.Func,
			// Zeroed, it might be taken for an old or empty version of itself.
			field.Name == "opaque", field.Name == "struct_size",
			ft.Kind == api.Array && flexible.MatchString(ft.Spelling),
			// Nothing would release what it points to, so it may be the caller's to provide.
			ft.Kind == api.Pointer && !ft.Elem.Const && lib.destructor(t, f, true) == nil:
			return true
		}
	}
	return !f.reads() && !f.words.Any(checkVerbs) && !f.words.Any(lendVerbs) && !typeWords(t).Any(statusWords)
}

var flexible = regexp.MustCompile(`\[[01]?\]$`)

// hold declares a zeroed or default-constructed struct.
func (w *writer) hold(p api.Param) object {
	hint := p.Name
	if len(hint) < 3 || hint == "this" {
		hint = noun(p.Type)
	}
	o := object{name: w.variable(hint), t: p.Type, inPlace: true}
	t := *p.Type.Elem
	o.t.Elem = &t
	t.Const = false
	add(&w.headers, w.lib.Records[t.Name].Includes...)
	w.line("%s %s%s;", w.spell(t), o.name, map[bool]string{true: "{}", false: " = {0}"}[w.cxx])
	return o
}

// create calls maker, and leaves the handle that p needs as the last live object.
func (w *writer) create(maker *function, p api.Param) error {
	h := p.Type.Handle()
	c := newCall(maker)
	if slices.Contains(w.lib.makers[h], maker) {
		if err := w.fill(c); err != nil {
			return err
		}
		made, err := w.invoke(c, false)
		if err == nil && (len(made) != 1 || made[0].t.Handle() != h) {
			return errNoMaker
		}
		return err
	}
	if !w.lib.Records[h].Creates {
		return errNoMaker
	}
	o := w.hold(p)
	c.args[0] = o.as(maker.params[0].Type)
	callee, err := w.initialiser(c)
	if err != nil {
		return err
	}
	if t, tells := w.lib.success(maker); tells && t.sure {
		w.open("if (%s%s)", callee, t.suffix)
	} else {
		w.line("%s;", callee)
	}
	w.live = append(w.live, o)
	return w.releaseInPlace(o, maker)
}

// releaseInPlace releases a held struct, or else those of its members that have a destructor.
func (w *writer) releaseInPlace(o object, maker *function) error {
	if d := w.lib.destructor(o.t, maker, true); d != nil {
		return w.release(d, o)
	}
	for _, field := range w.lib.Records[o.t.Handle()].Fields {
		member := object{name: o.name + "." + field.Name, t: api.Type{Kind: api.Pointer, Elem: &field.Type}, inPlace: true}
		if field.Type.Kind != api.Struct || field.Name == "" || w.lib.Records[o.t.Handle()].Union {
			continue
		}
		if d := w.lib.destructor(member.t, maker, true); d != nil {
			if err := w.release(d, member); err != nil {
				return err
			}
		}
	}
	return nil
}

// configure makes the set-up call that some contexts need between their making and their use.
func (w *writer) configure(o object, user *function) error {
	verbs := api.Vocab("setup configure decoder reader parser")
	f := sibling(w.lib.takers[o.t.Handle()], 0, func(f *function) (int, bool) {
		return f.strays(verbs, typeWords(o.t)), f != user && f.words.Any(api.Vocab("setup configure")) && handleOf(f.params[0]) == o.t.Handle()
	})
	if f == nil {
		return nil
	}
	c := newCall(f)
	if err := w.fill(c); err != nil {
		return err
	}
	_, err := w.invoke(c, false)
	return err
}

// initialiser goes through the macro that hides a trailing version and size, where there is one.
func (w *writer) initialiser(c *call) (string, error) {
	macro, hidden := strings.CutSuffix(c.Name, "_")
	if hidden && w.lib.Constants[macro] != "" && len(c.params) == 3 && words(c.params[1].Name).Last() == "version" {
		return macro + strings.TrimPrefix(w.use(c.function, c.args[:1]), c.Name), nil
	}
	if err := w.fill(c); err != nil {
		return "", err
	}
	return w.use(c.function, c.args), nil
}

// release arranges for destructor d to be called on o when the current block ends.
func (w *writer) release(d *function, o object) error {
	c := newCall(d)
	for i, p := range d.params {
		switch {
		case handleOf(p) != o.t.Handle():
		case p.Role == api.RoleOut:
			c.args[i] = object{name: o.name, inPlace: true}.as(p.Type)
		default:
			c.args[i] = o.as(p.Type)
		}
	}
	if err := w.fill(c); err != nil {
		return err
	}
	w.cleanUp(w.use(d, c.args) + ";")
	return nil
}
