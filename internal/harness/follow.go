package harness

import (
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

// Limits that keep a harness short enough to read.
const (
	deepest     = 3 // handles got from handles
	mostGetters = 6 // for each handle
	mostMakers  = 2
)

var (
	// In order: a header is read before the body, and only one of the rest is run.
	advanceVerbs = []string{"decode", "decompress", "unpack", "load", "slurp", "parse", "read", "finish", "next"}
	askVerbs     = api.Vocab("get count num size length width height is has validate verify check")
	workVerbs    = api.Vocab("decode decompress unpack render print serialize serialise stringify dump extract to validate verify")
	printVerbs   = api.Vocab("print serialize serialise stringify dump dumps render")
	headerWords  = api.Vocab("header headers info")
	properties   = api.Vocab("count num number size length width height depth channels name title")
	// What a printer or decoder may add to its name and still suit every kind of value.
	formats     = api.Vocab("buffer alloc pretty compact unformatted xml html json image frame all b s")
	changeVerbs = api.Vocab(`set add append insert remove detach replace reset clear init write save encode compress create new ref
		retain take steal pop push lock unlock wait user error err`)
	valueKinds = api.Vocab("string str number int integer real double float bool boolean array object map list value as front back top")

	conditional = regexp.MustCompile(`(?i)\b(must|only|undefined|requires?|asserts?|precondition|assumes?|before|after|deprecated)\b`)
)

// follow uses a handle that source gave, as a program would.
func (w *writer) follow(o object, source *function) {
	if w.depth >= deepest {
		return
	}
	w.depth++
	defer func() { w.depth-- }()
	if !o.t.Elem.Const && !w.advance(o, source) {
		return
	}
	candidates := slices.DeleteFunc(w.lib.followers(o, source), func(f *function) bool { return handleOf(f.params[0]) != o.t.Handle() })
	var getters, makers int
	for _, f := range candidates {
		works, makes := f.words.Any(workVerbs), f.gives()
		readOnly := f.params[0].Type.Elem.Const
		switch {
		case slices.Contains(w.calls, f.Name), works && !readOnly && !f.words.Any(askVerbs) && !f.words.Any(printVerbs),
			makes && slices.Contains(f.words, "to") && f.HasThis(), // a downcast
			!works && !f.words.Any(askVerbs) && !readOnly:
		case f.words.Any(printVerbs) && f.Returns.Kind == api.Void && !slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Role == api.RoleSpan }):
			// It can only be printing to the terminal.
		case !readOnly && !works && !makes && !f.words.Any(properties) && !f.indexed():
			// A getter that may change its handle can be a step in reading it.
		case !works && (conditional.MatchString(f.Doc) || f.strays(askVerbs, typeWords(o.t)) > 3):
		case makes || works:
			if makers < mostMakers && w.aside(f, candidates) {
				makers++
			}
		case getters < mostGetters && w.depth < deepest && w.aside(f, candidates):
			getters++
		}
	}
}

// gives reports whether f hands out a handle.
func (f *function) gives() bool {
	return f.Returns.Kind == api.Pointer && f.Returns.Handle() != "" ||
		slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Role == api.RoleOut && handleOf(p) != "" })
}

// followers lists the functions that take o and neither change nor free it, the most useful first.
func (lib *library) followers(o object, source *function) []*function {
	h := o.t.Handle()
	tagged, variant := lib.tagged(h)
	// Several blank constructors make several things, and a getter may suit only one.
	variant = variant || lib.kinds(o.t, 0) > 1
	own := vocabOf(typeWords(o.t))
	found := slices.DeleteFunc(slices.Clone(lib.takers[h]), func(f *function) bool {
		name := f.words.Without(own)
		_, takesInput := f.input()
		p := f.params[slices.IndexFunc(f.params, func(p api.Param) bool { return handleOf(p) == h })]
		return p.Role != api.RoleHandle || f.Constructor || o.t.Elem.Const && !p.Type.Elem.Const ||
			takesInput || f.Variadic || f.Deprecated || f.CXX && !source.CXX || strings.HasPrefix(f.Base(), "operator") ||
			name.Any(freeVerbs) || name.Any(finishVerbs) || name.Any(changeVerbs) || name.Any(uncheckedBy) ||
			name.Without(workVerbs).Any(harmfulVerbs) || demands(f.Doc) ||
			tagged && name.Any(workVerbs) && !slices.Contains(name, "to") && len(name.Without(workVerbs).Without(formats).Without(vocabOf(source.words))) > 0 ||
			tagged && !name.Any(printVerbs) && name.Any(valueKinds) || variant && !name.Any(workVerbs) && !f.reads() ||
			name.Any(api.Vocab("front back top first last"))
	})
	rank := func(f *function) int {
		n := len(f.words) + len(f.params)
		if f.words.Any(workVerbs) || f.words.Any(api.Vocab("primary root main")) {
			n -= 100
		}
		if f.words.Any(api.Vocab("is has")) {
			n += 100
		}
		return n
	}
	slices.SortStableFunc(found, func(x, y *function) int { return rank(x) - rank(y) })
	return found
}

// tagged reports a handle with a kind to test, of which it is the caller's fault to ask
// for the wrong value, and whether it is a variant through and through, like a JSON node.
func (lib *library) tagged(h string) (tagged, variant bool) {
	tags := api.Vocab("type kind typeof tag")
	tagged = slices.ContainsFunc(lib.Records[h].Fields, func(f api.Field) bool { return words(f.Name).Any(tags) })
	var all api.Words
	for _, f := range lib.takers[h] {
		tagged = tagged || f.words.Any(tags) || slices.Contains(f.words, "is") && f.words.Any(valueKinds)
		all = append(all, f.words...)
	}
	seen := vocabOf(all)
	return tagged, tagged && seen["string"] && (seen["array"] || seen["list"] || seen["object"] || seen["bool"])
}

// advance drives a handle that has only been given its input: it reads any header,
// then runs one decoder. It reports whether the handle is known to be fit for more.
func (w *writer) advance(o object, source *function) bool {
	candidates := w.lib.followers(o, source)
	header := func(f *function) bool {
		return f.words.Any(parseVerbs) && f.words.Any(headerWords) &&
			f.strays(headerWords, typeWords(o.t), source.words, api.Words{"read", "parse", "decode"}) == 0
	}
	step := func(wanted func(*function) bool) (ran, fit bool) {
		for _, f := range candidates {
			changes := slices.ContainsFunc(f.handles(), func(p api.Param) bool { return handleOf(p) == o.t.Handle() && !p.Type.Elem.Const })
			if !wanted(f) || !changes || slices.Contains(w.calls, f.Name) {
				continue
			}
			var made []object
			err := w.try(func() (err error) {
				c := newCall(f)
				if err = w.fill(c); err == nil {
					made, err = w.invoke(c, false)
				}
				return err
			})
			if err != nil {
				continue
			}
			for _, m := range made {
				if !header(f) {
					w.follow(m, f)
				}
			}
			t, tells := w.lib.success(f)
			return true, tells && t.sure || len(made) > 0 || f.Returns.Kind == api.Void
		}
		return false, true
	}
	if ran, fit := step(header); !fit || !ran && slices.ContainsFunc(w.lib.takers[o.t.Handle()], func(f *function) bool { return f != source && header(f) }) {
		return false
	}
	for _, verb := range advanceVerbs {
		// A function that names some part, such as decode_row, belongs to a sequence that is not plain.
		ran, fit := step(func(f *function) bool {
			whole := f.strays(api.Vocab(verb+" all image frame document entry record chunk token item"), typeWords(o.t), source.words) == 0
			return slices.Contains(f.words, verb) && whole && (verb == "next" || !slices.Contains(source.words, verb)) &&
				(verb != "read" || len(f.params) > 1)
		})
		if ran {
			return fit && verb != "next" // the end of a list may look like success
		}
	}
	return !source.feeds()
}

// aside makes one call that leaves the handle as it was, and follows what the call gives.
func (w *writer) aside(f *function, siblings []*function) bool {
	mark := *w
	return w.try(func() error {
		c := newCall(f)
		w.index(c, siblings)
		// A follow-up has no call to make a second context, whose state would be a guess.
		if slices.ContainsFunc(f.handles(), w.isStranger) {
			return errNoMaker
		}
		if err := w.fill(c); err != nil {
			return err
		}
		made, err := w.invoke(c, false)
		if err != nil {
			return err
		}
		for _, o := range made {
			if !slices.ContainsFunc(mark.live, func(l object) bool { return l.t.Handle() == o.t.Handle() }) {
				w.follow(o, f)
			}
		}
		w.unwind(mark)
		return nil
	}) == nil
}

func (w *writer) isStranger(p api.Param) bool {
	h := p.Type.Handle()
	return len(w.lib.makers[h]) > 0 && !typeWords(p.Type).Any(optionNouns) && !slices.ContainsFunc(w.live, func(o object) bool { return o.t.Handle() == h })
}

var countWords = api.Vocab("count num number")

func (f *function) indexed() bool {
	return len(f.params) > 1 && f.params[1].Type.Kind == api.Integer && words(f.params[1].Name).Any(api.Vocab("index idx i"))
}

// index opens a loop over c's second parameter, if that is an index and one sibling counts the same things.
func (w *writer) index(c *call, siblings []*function) {
	if !c.indexed() || strings.Contains(c.Doc, "1-based") || strings.Contains(c.Doc, "from 1") {
		return
	}
	singular := func(name api.Words) api.Words {
		return api.Split(strings.NewReplacer("ies ", "y ", "s ", " ").Replace(strings.Join(name, " ") + " "))
	}
	counters := slices.DeleteFunc(slices.Clone(siblings), func(f *function) bool {
		things := singular(f.words.Without(countWords).Without(api.Vocab("get of")))
		return len(f.params) != 1 || f.Returns.Kind != api.Integer || !f.words.Any(countWords) || len(things.Without(vocabOf(singular(c.words)))) > 0
	})
	if len(counters) != 1 {
		return
	}
	counter := newCall(counters[0])
	if w.fill(counter) == nil {
		i := w.variable("n")
		w.open("for (%s %s = 0; %[2]s < 16 && %[2]s < %s; %[2]s++)", w.spell(counter.Returns), i, w.use(counter.function, counter.args))
		c.args[1] = i
	}
}
