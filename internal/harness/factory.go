package harness

import (
	"cmp"
	"slices"

	"anvil/internal/api"
)

var (
	// Standard types that own one object, and may be empty.
	holders = api.Vocab("unique_ptr shared_ptr optional")

	factoryVerbs = api.Vocab("new create alloc make build construct default defaults")
	// What is so named is no new object: it is shared between runs, or stands for none.
	notFresh = api.Vocab("instance singleton global shared current null nil none invalid error empty end")
)

// product is the struct that f returns by value, in a holder or by pointer.
func (f *function) product() (t api.Type, makes bool) {
	if t = f.Returns; t.Kind == api.Pointer || t.Kind == api.Standard && holders[t.Name] && t.Elem != nil {
		t = *t.Elem
	}
	return t, t.Kind == api.Struct
}

// isFactory reports a function that gives out a struct and needs no argument.
func (f *function) isFactory() bool {
	_, makes := f.product()
	return makes && !f.HasThis() && !f.Variadic && !f.Deprecated && !slices.ContainsFunc(f.params, func(p api.Param) bool { return !p.Optional })
}

// factoriesFor lists what makes a new object of type t from nothing, best named first.
func (lib *library) factoriesFor(t api.Type, user *function) []*function {
	h := t.Handle()
	strays := func(f *function) int { return f.strays(factoryVerbs, typeWords(t)) }
	found := slices.DeleteFunc(slices.Clone(lib.factories[h]), func(f *function) bool {
		made, _ := f.product()
		name, named := f.words.Without(vocabOf(typeWords(t))), f.words.Any(factoryVerbs)
		doubts := name.Without(api.Vocab("instance shared")) // create_instance does create
		if !named {
			doubts = name
		}
		switch {
		case f == user, f.CXX && !user.CXX, made.Const && !t.Elem.Const, demands(f.Doc),
			doubts.Any(notFresh), name.Any(lendVerbs), name.Any(harmfulVerbs), name.Any(writerNouns), name.Any(uncheckedBy):
			return true
		case !f.CXX, lib.Records[h].Creates:
			// A struct that can be had without it may be a variant, of which this makes one kind.
			return !named || strays(f) > 0
		}
		// Only a name can say that a bare pointer is the caller's.
		return f.Returns.Kind == api.Pointer && !named
	})
	slices.SortStableFunc(found, func(x, y *function) int { return cmp.Compare(strays(x), strays(y)) })
	return found
}

// produce calls a factory, and leaves what it made as the last live object.
func (w *writer) produce(factory *function, p api.Param) error {
	if factory.Returns.Kind == api.Pointer {
		return w.create(factory, p)
	}
	t, _ := factory.product()
	record := w.lib.Records[t.Name]
	o := object{name: w.variable(noun(t)), t: api.Type{Kind: api.Pointer, Elem: &t}, inPlace: factory.Returns.Kind == api.Struct}
	o.held = !o.inPlace
	typ := "auto"
	if !w.cxx {
		typ = w.spell(t)
	}
	add(&w.headers, record.Includes...)
	w.line("%s %s = %s;", typ, o.name, w.use(factory, nil))
	w.live = append(w.live, o)
	switch {
	case o.held:
		w.open("if (%s)", o.name)
	case record.Plain:
		points := slices.ContainsFunc(record.Fields, func(f api.Field) bool {
			return f.Type.Kind == api.Pointer && !f.Type.Elem.Const && f.Type.Elem.Kind != api.Func
		})
		if points && w.lib.destructor(o.t, factory, true) == nil {
			return errLeaks
		}
		return w.releaseInPlace(o, factory)
	}
	return nil
}

// disposes reports a member that ends the life of an object which maker gave out: a static
// one that takes it, or, where delete is ruled out, one of its own such as release().
func (lib *library) disposes(f, maker *function) bool {
	return len(f.params) == 1 && len(maker.handles()) == 0 && !slices.Contains(f.words, "close") && !f.words.Any(finishVerbs) &&
		(f.Static || !f.Constructor && !lib.Records[f.Class].Deletes)
}
