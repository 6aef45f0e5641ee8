package harness

import (
	"regexp"
	"slices"

	"anvil/internal/api"
)

// function is a public function with any this made its first parameter.
type function struct {
	api.Function
	params []api.Param
	words  api.Words
	cursor *cursor // set for the step function of a stream struct
}

func newFunction(f api.Function) *function {
	g := &function{Function: f, params: f.Params, words: words(f.Base())}
	if !f.HasThis() || f.Constructor {
		return g
	}
	object := api.Type{Kind: api.Struct, Name: f.Class, Const: f.Const}
	g.params = []api.Param{{Name: "this", Role: api.RoleHandle, Type: api.Type{Kind: api.Reference, Elem: &object}}}
	for _, p := range f.Params {
		if p.Extent != nil {
			e := *p.Extent
			if e.Count++; e.Size >= 0 {
				e.Size++
			}
			p.Extent = &e
		}
		g.params = append(g.params, p)
	}
	return g
}

// glued finds a verb that is run together with a short prefix or suffix, as in gzclose and loads.
var glued = regexp.MustCompile(`^(.{2,4})(open|close|read|write|free|printf|scanf|puts|init|parse|load)$|^(load|dump|parse|read|write)(.|file|mem|buf)$`)

func words(name string) api.Words {
	var all api.Words
	for _, w := range api.Split(name) {
		if m := glued.FindStringSubmatch(w); m != nil && !wholeWords[w] {
			all = append(all, m[1]+m[3], m[2]+m[4])
		} else {
			all = append(all, w)
		}
	}
	return all
}

var (
	wholeWords = api.Vocab("parser loader reader writer ready thread spread payload unload upload download overload deinit uninit reinit inputs outputs unparse")

	parseVerbs = api.Vocab("parse decode load read decompress uncompress inflate unpack deserialize deserialise unmarshal demux slurp")
	checkVerbs = api.Vocab(`open scan validate verify check feed import tokenize tokenise lex compile unescape unquote probe
		detect sniff info features process consume extract convert minify normalize expand push render split`)
	dullVerbs = api.Vocab(`crc adler checksum hash digest sum set add append insert create new make compare cmp equal
		encode compress deflate escape dup strdup copy find lookup get has is version`)
	wholeInputs = api.Vocab("memory mem buffer bytes data file blob")

	freeVerbs    = api.Vocab("free destroy delete release close dispose unref decref")
	finishVerbs  = api.Vocab("fini deinit uninit cleanup end term clear")
	harmfulVerbs = api.Vocab(`write save store dump export emit remove unlink rename mkdir rmdir chdir chmod exec execute system spawn run
		eval popen program shell command cmd connect listen bind send fetch download http ftp socket plugin plugins dlopen module library
		log print puts exit abort panic fatal die assert realloc`)
	formatWords = api.Vocab("fmt format printf scanf")
	uncheckedBy = api.Vocab("unsafe unchecked trusted own owned take adopt padded nocheck")

	inputNames  = api.Vocab("in input src source data")
	outputNames = api.Vocab("out output dst dest destination result res")
	sideNames   = api.Vocab("encoding charset mode url uri base name key label version")

	// Comments that ask more of the input than that it is there.
	demanding = regexp.MustCompile(`(?i)\bpadd(ing|ed)\b|takes? (over )?ownership|(must|shall) be (a )?(valid|well.formed|aligned|trusted)|` +
		`(must|shall) (be|have|hold|contain|point to) at least|\b(only|assumes?)\b[^.]{0,30}\b(trusted|valid(ated)? input)|` +
		`not (be )?(use|safe)[^.]{0,30}untrusted|no (bounds|error) check`)
	outlives   = regexp.MustCompile(`(?i)valid (while|until|for|during|as long|pointer|handle)`)
	terminated = regexp.MustCompile(`(?i)(must|shall|has to|needs to) (also )?(be|end with|have) (a )?(nul+|zero|0|'?\\0'?)[ -]?(terminat|byte)`)
)

// reads reports a name that says the function takes in a document of some kind.
func (f *function) reads() bool {
	return !f.sets() && (f.words.Any(parseVerbs) || slices.Contains(f.words, "from") && f.words.Any(wholeInputs))
}

// sets reports a setter, even one whose prefix holds a verb, as in x_read_set_option.
func (f *function) sets() bool {
	return f.words.Any(api.Vocab("set add append insert register support")) && !f.feeds()
}

func (f *function) sharesPrefix(g *function) bool {
	return len(f.words) > 0 && len(g.words) > 0 && f.words[0] == g.words[0]
}

// demands reports a comment that asks more of an argument than that it outlives the call.
func demands(doc string) bool { return demanding.MatchString(outlives.ReplaceAllString(doc, "")) }

// feeds reports a function that only hands its input to a context.
func (f *function) feeds() bool {
	return slices.Contains(f.words, "set") && f.words.Any(api.Vocab("input source"))
}

func isStream(t api.Type) bool {
	t = t.Value()
	return t.Kind == api.Standard && t.Name == "istream" && (t.Elem == nil || t.Elem.Kind == api.Char)
}

// fitness says how well p would carry the fuzzer's input; 0 is not at all.
func (f *function) fitness(p api.Param) int {
	name := words(p.Name)
	t := p.Type.Value()
	if name.Any(outputNames) {
		return 0
	}
	// Writable memory is input only to a parser that works in place.
	inPlace := f.words.Any(api.Vocab("parse decode load minify tokenize unescape from")) || name.Any(inputNames) && f.reads()
	switch p.Role {
	case api.RoleSpan, api.RoleView:
		switch {
		case t.Elem == nil || !t.Elem.IsByte() && t.Elem.Kind != api.Void:
		case t.Elem.Const || t.Name == "string_view":
			return 6
		case inPlace && (name.Any(inputNames) || len(f.handles()) == 0 || slices.Contains(f.words, "parse")):
			return 2
		}
	case api.RoleContainer:
		if t.Const || p.Type.Kind != api.Reference {
			return 5
		}
	case api.RoleFile, api.RolePath:
		return 4
	case api.RoleBuffer:
		if t.Elem != nil && t.Elem.Const && (t.Elem.IsByte() || t.Elem.Kind == api.Void) {
			return 1 // so that it is listed as skipped
		}
	case api.RoleString:
		switch {
		case t.Elem.Const && !name.Any(sideNames):
			return 3
		case t.Elem.Const, inPlace && len(f.params) == 1:
			return 1
		}
	case api.RoleOther:
		if isStream(p.Type) {
			return 4
		}
	}
	return 0
}

// input picks the parameter that carries the fuzzer's input.
func (f *function) input() (index int, takes bool) {
	best := 0
	for i, p := range f.params {
		if fit := f.fitness(p); fit > best {
			best, index = fit, i
		}
	}
	return index, best > 0 || f.cursor != nil
}

func (f *function) handles() []api.Param {
	return slices.DeleteFunc(slices.Clone(f.params), func(p api.Param) bool { return p.Role != api.RoleHandle })
}
