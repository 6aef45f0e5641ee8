package harness

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

var (
	readerNouns = api.Vocab("parser reader decoder loader lexer tokenizer scanner document")
	writerNouns = api.Vocab("writer encoder printer emitter logger")
	textNames   = api.Vocab("s p z str string text input in src source value data content contents line expr expression pattern regex regexp query sql utf json xml")

	// A string so named is fixed in length, or names something outside the process.
	notText = regexp.MustCompile(`(?i)fourcc|magic|uuid|digest|block|header|packet|frame|path|file|dir|cmd|command|host`)
	network = regexp.MustCompile(`HTTP|FTP`)
)

// refusal says why f must not be given hostile input, whatever its other parameters.
func (f *function) refusal(input int) error {
	p := f.params[input]
	name, class := words(p.Name), words(api.Unqualified(f.Class))
	file := p.Role == api.RolePath || p.Role == api.RoleFile
	text := p.Role == api.RoleString
	parses := slices.Contains(f.words, "parse") && len(f.handles()) == 0
	switch {
	case f.Variadic || f.words.Any(api.Vocab("printf scanf")) || text && name.Any(formatWords):
		return errors.New("it takes a format string or variable arguments")
	case slices.Contains(f.words, "operator"):
		return errors.New("it is an operator")
	case strings.HasPrefix(f.Base(), "_"), f.words.Any(api.Vocab("internal private")):
		return errors.New("its name marks it as internal")
	case f.words.Any(freeVerbs):
		return errors.New("it frees or closes something")
	case network.MatchString(f.Name), f.words.Any(harmfulVerbs) && (!f.reads() || file || text && !parses), class.Any(writerNouns):
		return errors.New("it may write files, run commands or use the network")
	case f.words.Any(api.Vocab("throw error exception")) && !f.reads():
		return errors.New("it reports an error")
	case file && !f.opens():
		return errors.New("nothing says that it only reads the file")
	case p.Role == api.RoleBuffer, text && f.words.Any(api.Vocab("decompress uncompress inflate unpack")):
		return errors.New(label(p, input) + " has no stated size")
	case text && !parses && (name.Any(sideNames) || notText.MatchString(p.Name+" "+p.Type.Spelling)),
		text && !f.reads() && !f.words.Any(checkVerbs) && p.Name != "" && !name.Any(textNames):
		return errors.New("its string is not plainly free text")
	case f.words.Any(uncheckedBy), f.presumesHistory(), demands(f.Doc), p.Role == api.RoleSpan && terminated.MatchString(f.Doc):
		return errors.New("its name or comment sets conditions on the input")
	}
	return nil
}

var historyNouns = api.Vocab("prefix history window dict dictionary")

// presumesHistory reports a name such as decode_with_prefix whose earlier data no parameter
// supplies, so that it must already lie around a buffer.
func (f *function) presumesHistory() bool {
	return f.words.Any(api.Vocab("with using")) && f.words.Any(historyNouns) &&
		!slices.ContainsFunc(f.params, func(p api.Param) bool { return words(p.Name).Any(historyNouns) })
}

// opens reports whether a function that takes a file plainly reads it.
func (f *function) opens() bool {
	flags := slices.DeleteFunc(slices.Clone(f.params), func(p api.Param) bool { return !isBoolean(p.Type) || p.Optional })
	switch {
	case f.reads(), slices.ContainsFunc(flags, func(p api.Param) bool { return words(p.Name).Any(api.Vocab("read input")) }):
		return true
	case len(flags) > 0, f.words.Any(writerNouns), typeWords(f.Returns).Any(writerNouns):
		return false
	}
	return f.words.Any(checkVerbs) && !f.sets() || f.feeds() || f.words.Any(readerNouns)
}

// suitsNewContext reports whether f can be the first thing done with a context that was just made.
func (lib *library) suitsNewContext(f *function, input int, context object) bool {
	role := f.params[input].Role
	switch {
	case f.sets():
		return false
	case lib.kinds(context.t, 4) > 3:
		// With so many ways to make one, a blank one suits only what takes a whole document.
		return f.reads() && f.words.Any(wholeInputs)
	case f.reads(), f.feeds():
		return true
	}
	takes := f.words.Any(checkVerbs) || slices.Contains(f.words, "update")
	return takes && (role != api.RoleString && role != api.RoleContainer || typeWords(context.t).Any(readerNouns))
}

// promise ranks an entry. decoders counts the follow-up calls that go on reading its input.
func (f *function) promise(input, decoders int) float64 {
	score := 0.3
	switch {
	case f.sets():
		score = 0.1
	case f.reads(), decoders > 0:
		score = 0.9
	case f.words.Any(checkVerbs), f.words.Any(readerNouns), slices.Contains(f.words, "to"):
		score = 0.6
	case f.words.Any(dullVerbs):
		score = 0.1
	}
	switch p := f.params[input]; {
	case p.Role == api.RolePath:
		score *= 0.75
	case p.Role == api.RoleFile:
		score *= 0.8
	case p.Role == api.RoleString, p.Role == api.RoleContainer, isStream(p.Type):
		score *= 0.85 // a terminator hides a read one past the end
	}
	// What fills nothing and returns only a number has probably looked at a few bytes.
	if f.Returns.IsNumber() && !slices.ContainsFunc(f.params, func(p api.Param) bool { return p.Type.Indirect() && !p.Type.Elem.Const }) {
		score *= 0.9
	}
	if f.Deprecated || f.words.Any(api.Vocab("is has info dictionary dict")) {
		score *= 0.7
	}
	if decoders > 0 {
		score *= 1.1
	}
	// Of two ways in, the plainer is the one that programs use.
	return score * (1 - 0.005*float64(min(len(f.params)+len(f.words), 20)))
}
