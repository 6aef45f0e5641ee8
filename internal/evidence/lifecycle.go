package evidence

import (
	"fmt"
	"slices"

	"anvil/internal/api"
	"anvil/internal/crash"
)

// The doubts about how a driver makes, keeps and ends the library's objects. Headers say none of
// that in their types, so these go by what functions and members are called.
var (
	starting    = api.Vocab("init initialize initialise setup create new open begin start make")
	releasing   = api.Vocab("free destroy delete close release unref dispose finish end cleanup deinit reset clear")
	partial     = api.Vocab("free destroy delete reset") // if the object outlives one of these, only a part was meant
	bookkeeping = api.Vocab("count len length size capacity cap used pos position offset index num n")
)

func named(function string, words api.Vocabulary) bool {
	name := api.Unqualified(function)
	return api.Split(name).Any(words) || words["destroy"] && name != "" && name[0] == '~'
}

func takes(f api.Function, handle string) bool {
	return slices.ContainsFunc(f.Params, func(p api.Param) bool { return p.Type.Handle() == handle })
}

// gives lists the kinds of object that a function hands to its caller.
func gives(f api.Function) []api.Type {
	types := []api.Type{f.Returns}
	for _, p := range f.Params {
		if p.Type.Indirect() && !p.Type.Elem.Const && p.Type.Elem.Kind == api.Pointer {
			types = append(types, *p.Type.Elem)
		}
	}
	return slices.DeleteFunc(types, func(t api.Type) bool { return t.Kind != api.Pointer && (t.Kind != api.Struct || f.CXX) })
}

// neverSetUp is for an object that the driver made itself, where the library has a function for that.
func (s *scene) neverSetUp() string {
	facts := s.program.Facts
	for _, a := range s.faulting.arguments {
		handle := a.handle()
		if handle == "" || a.Name == "this" || a.Address == 0 || !a.opaque() && (!s.badPointer() || !s.public.Records[handle].Plain) {
			continue
		}
		var makers []string
		used := false
		for _, f := range s.public.Functions {
			if slices.ContainsFunc(gives(f), func(t api.Type) bool { return t.Handle() == handle || t.Name == handle }) || takes(f, handle) && named(f.Name, starting) {
				makers, used = append(makers, f.Name), used || facts.Words[f.Base()] || slices.Contains(facts.Undefined, f.Symbol)
			}
		}
		if len(makers) > 0 && !used {
			return fmt.Sprintf("the %s that the driver passes to %s was not set up by %s", a.Name, s.entry, makers[0])
		}
	}
	return ""
}

// tampered is for a driver that sets a count or a link in one of the library's structs. Setting an
// option is no such thing, and nor is setting a buffer together with its length.
func (s *scene) tampered() string {
	assigned := s.program.Facts.Text.Assigned()
	for _, a := range s.faulting.arguments {
		var kept, supplied []string
		for _, field := range s.public.Records[a.handle()].Fields {
			switch t := field.Type; {
			case !slices.Contains(assigned, field.Name):
			case t.Kind == api.Integer && api.Split(field.Name).Any(bookkeeping), t.Handle() == a.handle():
				kept = append(kept, field.Name)
			case t.Kind == api.Pointer && (t.Elem.IsNumber() || t.Elem.Kind == api.Void):
				supplied = append(supplied, field.Name)
			}
		}
		if len(kept) > 0 && (len(supplied) == 0 || s.driversMemory() && !s.faulting.has(s.holdsExtent)) {
			return fmt.Sprintf("the driver sets the member %s of the %s that it passes to %s", kept[0], a.Name, s.entry)
		}
	}
	return ""
}

// freedBy is the public function under which the faulting block was freed, or "".
func (s *scene) freedBy() string {
	if path := s.program.Path(s.report.Freed); len(path) > 0 {
		return path[len(path)-1].Function
	}
	return ""
}

// freedUnasked is for a function that frees what the driver holds, though nothing in its name says so.
func (s *scene) freedUnasked() string {
	by := s.freedBy()
	if by == "" || named(by, releasing) || !s.faulting.has(func(a argument) bool { return a.Freed }) {
		return ""
	}
	return fmt.Sprintf("%s freed what the driver then passes to %s, and may be meant to", by, s.entry)
}

// afterRelease is for the use of an object whose life the driver may have ended.
func (s *scene) afterRelease() string {
	if why := s.freedUnasked(); why != "" {
		return why
	}
	const doubt = "the driver called %s first, which may end the life of what %s then uses"
	by := s.freedBy()
	for _, a := range s.faulting.arguments {
		last, found := s.lastWith(a)
		switch name := api.Split(api.Unqualified(last)); {
		case !found:
		case a.opaque() && !a.Freed && name.Any(partial):
			if last == by {
				return "" // the library's own object is still there, and still points to what was freed
			}
		case releasing[name.Last()] && name.Last() != "reset" && !named(s.entry, starting) && (last == s.entry || !named(s.entry, releasing)):
			return fmt.Sprintf(doubt, last, s.entry)
		}
	}
	if by != s.entry && named(by, releasing) {
		return fmt.Sprintf(doubt, by, s.entry)
	}
	return ""
}

// lastWith is the function to which the driver last gave the same object.
func (s *scene) lastWith(a argument) (string, bool) {
	for _, c := range slices.Backward(s.earlier) {
		if a.handle() != "" && c.has(func(b argument) bool { return b.pointer() && b.Address == a.Address }) {
			return c.Function, true
		}
	}
	return "", false
}

// leakOfItsOwn asks whether the driver gave back all that the allocating function could have handed it.
func (s *scene) leakOfItsOwn() string {
	if !s.is(crash.Leak) {
		return ""
	}
	for _, f := range s.public.ByName(s.entry) {
		var handed []string
		for _, t := range gives(f) {
			handed = append(handed, t.Handle()) // "" for plain memory, whose release anvil does not see
		}
		for _, p := range f.Params {
			if p.Role == api.RoleHandle && !p.Type.Elem.Const && (!f.CXX || s.public.Records[p.Type.Handle()].Plain) {
				handed = append(handed, p.Type.Handle())
			}
		}
		for i, handle := range handed {
			returned := i == 0 && f.Returns.Kind == api.Pointer
			if owed, paid := s.debts(handle, returned); !s.guarded || paid < owed {
				return s.entry + " can hand memory to its caller, so the leak may be the driver's"
			}
		}
	}
	return ""
}

// debts counts the objects of a kind that the entry point handed out or filled, and the calls that released one.
func (s *scene) debts(handle string, returned bool) (owed, paid int) {
	filled := map[uint64]bool{}
	for _, c := range s.calls {
		at := slices.IndexFunc(c.arguments, func(a argument) bool { return handle != "" && a.handle() == handle && a.Address != 0 })
		switch {
		case c.Function == s.entry && at >= 0 && !returned:
			// Setting an object up twice loses what it held, where filling it twice should not.
			if address := c.arguments[at].Address; !filled[address] || named(s.entry, starting) {
				filled[address], owed = true, owed+1
			}
		case c.Function == s.entry && (!returned || c.Result != "0"):
			owed++
		case at >= 0 && named(c.Function, releasing) && paid < owed:
			clear(filled)
			paid++
		}
	}
	return owed, paid
}
