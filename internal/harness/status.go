package harness

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

// test turns a call into the condition that it succeeded.
type test struct {
	suffix string // what follows the call
	sure   bool   // false when zero for success is only the custom
}

var (
	okWords     = api.Vocab("ok okay success succeeded noerror")
	statusWords = api.Vocab("status error err errno result code rc ret")

	trueIsSuccess = regexp.MustCompile(`(?i)\b(1|true|non-?zero)\b,? (on|upon|if|for|when|in case of) (the function )?(succe|ok|valid)|\b(0|zero|false)\b,? (on|upon|if|for|in case of) (an? )?(error|fail)`)
	zeroIsSuccess = regexp.MustCompile(`(?i)(^|[^-\w])(0|zero)\b,? (on|upon|if|for|when|in case of) (the function )?(succe|ok)|(-1|negative\b[^.,]{0,20}|non-?zero),? (on|upon|if|for) (an? )?(error|fail)`)
)

func meansOK(constant string) bool {
	w := api.Split(api.Unqualified(constant))
	n := len(w)
	return okWords[w.Last()] && !slices.Contains(w, "not") ||
		n > 1 && (w[n-2] == "no" && statusWords[w[n-1]] || statusWords[w[n-2]] && w[n-1] == "none")
}

func isBoolean(t api.Type) bool {
	return t.Kind == api.Bool || t.IsNumber() && slices.ContainsFunc(t.Aliases, func(alias string) bool {
		return strings.Contains(strings.ToLower(alias), "bool")
	})
}

// success says how to tell that f worked, if its result can tell.
func (lib *library) success(f *function) (test, bool) {
	t := f.Returns
	switch {
	case isBoolean(t):
		return test{sure: true}, true
	case t.Kind == api.Enum:
		return lib.enumTest("", t)
	case t.Kind == api.Struct:
		for _, field := range lib.Records[t.Name].Fields {
			if field.Type.Kind == api.Enum && words(field.Name).Any(statusWords) {
				return lib.enumTest("."+field.Name, field.Type)
			}
		}
	case t.Kind == api.Integer:
		return lib.integerTest(f), true
	}
	return test{}, false
}

func (lib *library) enumTest(member string, t api.Type) (test, bool) {
	i := slices.IndexFunc(lib.Enums[t.Name], meansOK)
	if i < 0 {
		return test{}, false
	}
	return test{suffix: member + " == " + lib.Enums[t.Name][i], sure: true}, true
}

// integerTest believes f's own comment, then a constant for success, then the comments
// of its family. Where these disagree it is not sure.
func (lib *library) integerTest(f *function) test {
	zero := test{suffix: " == 0", sure: true}
	switch {
	case zeroIsSuccess.MatchString(f.Doc):
		return zero
	case trueIsSuccess.MatchString(f.Doc):
		return test{suffix: " > 0", sure: true}
	case f.Returns.Unsigned && !typeWords(f.Returns).Any(statusWords):
		return test{suffix: " > 0"} // a count of what was read
	}
	var zeros, trues int
	for _, g := range lib.functions {
		switch {
		case g.Header != f.Header || g.Returns.Spelling != f.Returns.Spelling || !g.sharesPrefix(f):
		case zeroIsSuccess.MatchString(g.Doc):
			zeros++
		case trueIsSuccess.MatchString(g.Doc):
			trues++
		}
	}
	switch ok := lib.okConstant(f.Header); {
	case ok != "":
		return test{suffix: " == " + ok, sure: trues == 0}
	case trues > 0 && zeros == 0:
		return test{suffix: " > 0", sure: true}
	}
	zero.sure = trues == 0 && (zeros > 0 || typeWords(f.Returns).Any(statusWords))
	return zero
}

// okConstant is the one general name for success, such as X_OK, that a header defines.
func (lib *library) okConstant(header string) string {
	if name, known := lib.ok[header]; known {
		return name
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(lib.Constants)), func(name string) bool {
		return lib.Constants[name] != header || !meansOK(name) ||
			len(api.Split(api.Unqualified(name)).Without(okWords).Without(statusWords).Without(api.Vocab("no none"))) > 1
	})
	lib.ok[header] = ""
	if len(names) == 1 {
		lib.ok[header] = names[0]
	}
	return lib.ok[header]
}
