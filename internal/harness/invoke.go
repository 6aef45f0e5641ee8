package harness

import (
	"errors"
	"path"
	"slices"
	"strings"

	"anvil/internal/api"
)

// initialise calls the library's own one-time set-up, if it has one.
func (w *writer) initialise(entry *function) {
	verbs := api.Vocab("init initialize initialise global library lib")
	f := sibling(w.lib.functions, 0, func(f *function) (int, bool) {
		fits := f.words.Any(createVerbs) && len(f.params) == 0 && f.Class == "" && !f.Returns.Indirect() && (entry.CXX || !f.CXX)
		return f.strays(verbs, words(path.Base(entry.Header)), entry.words[:min(1, len(entry.words))]), fits
	})
	if f != nil {
		w.setup = append(w.setup, "static int ready;", "if (!ready) "+w.use(f, nil)+";", "ready = 1;")
	}
}

// entry writes the call that takes the input, with all that comes before and after it.
func (w *writer) entry(f *function, input int) error {
	c := newCall(f)
	w.pass(f, input, c.args)
	if err := w.fill(c); err != nil {
		return err
	}
	contexts := slices.DeleteFunc(slices.Clone(w.live), func(o object) bool { return typeWords(o.t).Any(optionNouns) })
	if slices.ContainsFunc(contexts, func(o object) bool { return !w.lib.suitsNewContext(f, input, o) }) {
		return errors.New("it does not plainly work on a newly made object")
	}
	if f.Constructor {
		if w.lib.Records[f.Class].Abstract {
			return errors.New("its class is abstract")
		}
		built := strings.TrimPrefix(w.use(f, c.args), f.Name)
		o := object{name: w.variable(api.Split(f.Base()).Last()), inPlace: true}
		o.t = api.Type{Kind: api.Reference, Elem: &api.Type{Kind: api.Struct, Name: f.Class}}
		w.line("auto %s = %s%s;", o.name, f.Class, built)
		// A constructor has no result to check, so only a reader, which has yet to look at its input, is driven on.
		if w.live, w.entered = append(w.live, o), true; !w.bare && f.words.Any(readerNouns) {
			w.advance(o, f)
		}
		return nil
	}
	made, err := w.invoke(c, true)
	if err != nil || w.bare {
		return err
	}
	if t, tells := w.lib.success(f); len(made) == 0 && len(contexts) > 0 && (tells && t.sure || f.Returns.Kind == api.Void) {
		// The context is used further only where it is certain to have taken the input.
		made = contexts[len(contexts)-1:]
	}
	w.entered = true
	for _, o := range made {
		w.follow(o, f)
	}
	return nil
}

// invoke makes a filled call. It leaves a block open in which the call has succeeded
// and the objects that it returns are valid; they are released when the block ends.
// With lenient, which is for the entry, a pointer of doubtful ownership is left alone instead of being an error.
func (w *writer) invoke(c *call, lenient bool) ([]object, error) {
	text := w.use(c.function, c.args)
	t, tells := w.lib.success(c.function)
	outputs := c.outputs
	// The optimiser drops a call that has no effect, and its faults with it.
	if r := c.Returns; lenient && c.mayBePure() && (r.IsNumber() || r.Kind == api.Pointer && r.Elem.Const && r.Handle() == "") {
		result := w.variable("result")
		w.line("%s %s = %s;", declare(w.spell(r), "volatile"), result, text)
		text = "(void)" + result
		if tells {
			text = result
		}
	}
	switch r := c.Returns; {
	case r.Kind == api.Pointer && r.Elem.Kind != api.Func && r.Elem.Kind != api.Unknown && (r.Handle() != "" || !r.Elem.Const):
		o := object{name: w.variable(noun(r)), t: r}
		w.line("%s = %s;", declare(w.spell(r), o.name), text)
		if outputs = []output{{o, true}}; !typeWords(r).Any(api.Vocab("err error")) {
			outputs = append(outputs, c.outputs...)
		}
	case tells:
		w.open("if (%s%s)", text, t.suffix)
	case r.Kind == api.Void:
		w.line("%s;", text)
	default:
		// With no way to tell success, nothing that the call gave can be trusted.
		w.line("%s;", text)
		if slices.ContainsFunc(outputs, func(o output) bool { return !o.inPlace && w.lib.owner(c.function, o.t, true) == owned }) {
			return nil, errors.New("its result does not say whether there is anything to release")
		}
		return nil, nil
	}
	var made []object
	for _, o := range outputs {
		usable, err := w.receive(c, o, lenient)
		if err != nil {
			return nil, err
		}
		// A struct filled in place has no NULL to show that the call failed.
		if usable && (!o.inPlace || t.sure) && !typeWords(o.t).Any(statusWords) {
			w.live = append(w.live, o.object)
			made = append(made, o.object)
		}
	}
	return made, nil
}

func (f *function) mayBePure() bool {
	return f.Inline || !slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Type.Indirect() && !p.Type.Elem.Const })
}

var errLeaks = errors.New("nothing plainly releases what it returns")

// receive checks an output for NULL and arranges its release. It reports whether it is a handle to go on with.
func (w *writer) receive(c *call, o output, lenient bool) (bool, error) {
	if o.inPlace {
		return true, w.releaseInPlace(o.object, c.function)
	}
	handle := o.t.Handle() != ""
	owner := w.lib.owner(c.function, o.t, !o.returned)
	// Memory that comes back may be the very buffer that went in.
	if !handle && (slices.ContainsFunc(c.params, func(p api.Param) bool {
		return (p.Role == api.RoleSpan || p.Role == api.RoleString) && !p.Type.Elem.Const
	}) || !o.returned && !words(o.name).Any(outputNames)) {
		owner = borrowed
	}
	if handle || o.returned || owner == owned {
		w.open("if (%s)", o.name)
	}
	switch {
	case owner == borrowed:
		return handle, nil
	case owner == doubtful && lenient && !saysOwned.MatchString(c.Doc) && (c.words.Any(lendVerbs) || len(c.handles()) > 0):
		return false, nil
	case owner == doubtful:
		return false, errLeaks
	}
	if handle {
		if d := w.lib.destructor(o.t, c.function, false); d != nil {
			return true, w.release(d, o.object)
		}
	}
	record, complete := w.lib.Records[o.t.Handle()]
	switch d := w.lib.deallocator(c.function); {
	case len(c.handles()) > 0 && (handle || d == nil) && !saysOwned.MatchString(c.Doc):
		// With no destructor of its own it goes when its context does.
		if !lenient && !handle {
			return false, errLeaks
		}
	case complete && !record.Plain:
		if !record.Deletes {
			return false, errLeaks
		}
		w.cleanUp("delete " + o.name + ";")
	case handle && !saysOwned.MatchString(c.Doc):
		return false, errLeaks
	case d != nil:
		w.cleanUp(w.use(d, []string{o.name}) + ";")
	case c.CXX && !strings.Contains(c.Doc, "free"), handle && !strings.Contains(c.Doc, "free()"):
		return false, errLeaks
	default:
		add(&w.system, "stdlib.h")
		w.cleanUp("free(" + o.name + ");")
	}
	return handle, nil
}
