package crash

import (
	"regexp"
	"strings"
)

// A check is one thing that UBSan looks for, under clang's name for it.
type check struct {
	kind     Kind
	sentence *regexp.Regexp
	cwe      string
	impact   Impact
}

func newCheck(kind Kind, cwe string, impact Impact, sentence string) check {
	return check{kind, regexp.MustCompile("^(?:" + sentence + ")"), cwe, impact}
}

// checks are told apart by their sentences, because gcc never names them and
// clang does only when asked. The first match wins.
var checks = []check{
	newCheck("unsigned-integer-overflow", "CWE-190", UndefinedArithmetic, `unsigned integer overflow|negation of \d+ cannot`),
	newCheck(SignedIntegerOverflow, "CWE-190", UndefinedArithmetic, `signed integer overflow|negation of |division of \S+ by -1`),
	// The sentence is the same for integers and floats.
	newCheck("divide-by-zero", "CWE-369", UndefinedArithmetic, `division by zero`),
	newCheck("invalid-shift-exponent", "CWE-1335", UndefinedArithmetic, `shift exponent `),
	newCheck("invalid-shift-base", "CWE-1335", UndefinedArithmetic, `left shift of `),
	newCheck("float-cast-overflow", "CWE-681", UndefinedArithmetic, `.* is outside the range of representable values`),
	newCheck("implicit-conversion", "CWE-681", UndefinedArithmetic, `implicit conversion from `),
	newCheck(IndexOutOfBounds, "CWE-129", UndefinedOther, `index \S+ out of bounds`),
	newCheck("insufficient-object-size", "CWE-119", UndefinedOther, `.* with insufficient space for an object`),
	newCheck("misaligned-pointer-use", "CWE-758", UndefinedOther, `.* misaligned address `),
	newCheck("alignment-assumption", "CWE-758", UndefinedOther, `assumption of \d+ byte alignment`),
	newCheck("nullptr-with-offset", "CWE-758", UndefinedOther, `applying zero offset to null pointer`),
	newCheck("nullptr-with-nonzero-offset", "CWE-758", UndefinedOther, `applying non-zero offset \S+ to null pointer`),
	newCheck("nullptr-after-nonzero-offset", "CWE-823", UndefinedOther, `applying non-zero offset .*produced null pointer`),
	newCheck("pointer-overflow", "CWE-823", UndefinedOther, `pointer index expression |(?:addition|subtraction) of unsigned offset `),
	newCheck("invalid-null-argument", "CWE-476", UndefinedOther, `null pointer passed as argument`),
	newCheck("invalid-null-return", "CWE-476", UndefinedOther, `null pointer returned from function`),
	newCheck(NullPointerUse, "CWE-476", Crash, `.* null pointer of type `),
	newCheck("invalid-bool-load", "CWE-758", UndefinedOther, `load of value .* for type '(?:bool|_Bool|BOOL)'`),
	newCheck("invalid-enum-load", "CWE-758", UndefinedOther, `load of value .* not a valid value`),
	newCheck("non-positive-vla-index", "CWE-1284", UndefinedOther, `variable length array bound `),
	newCheck("unreachable-call", "CWE-758", UndefinedOther, `execution reached an unreachable`),
	newCheck("missing-return", "CWE-758", UndefinedOther, `execution reached the end of a value-returning`),
	newCheck("invalid-builtin-use", "CWE-758", UndefinedOther, `passing zero to `),
	newCheck("function-type-mismatch", "CWE-843", UndefinedOther, `call to function .* through pointer to incorrect function type`),
	newCheck("dynamic-type-mismatch", "CWE-843", UndefinedOther, `.* which does not point to an object of type`),
	newCheck("cfi-bad-type", "CWE-843", UndefinedOther, `control flow integrity check `),
}

// beginCheck reads "file:line:column: runtime error: sentence". The position
// stands in for the stack until one follows.
func (d *draft) beginCheck(line string) bool {
	where, sentence, ok := strings.Cut(line, ": runtime error: ")
	if !ok {
		return false
	}
	var at Frame
	at.locate(at.cutModule(where))
	if at.Line == 0 && at.Module == "" && !strings.HasSuffix(where, "<unknown>") {
		return false // another language's runtime error
	}
	d.Tool, d.Kind, d.Message, d.Stack = UBSan, UndefinedBehavior, sentence, []Frame{at}
	for _, c := range checks {
		if c.sentence.MatchString(sentence) {
			d.Kind = c.kind
			break
		}
	}
	switch {
	case strings.HasPrefix(sentence, "load of "):
		d.Access = read
	case strings.HasPrefix(sentence, "store to "):
		d.Access = write
	}
	return true
}
