package toolchain

import (
	"fmt"
	"testing"
)

func TestReadingC(t *testing.T) {
	text := ReadC([]byte("\uFEFF/* int hidden(void) { */\r\n#ifndef A_H\n#define A_H\n#define SUM(a) \\\n  (a + 1)\n#include <x.h>\n#define LATE (1)\n#undef NDEBUG\n" +
		"extern int shown[2];\nconst int table[3] = {1};\nstruct ns::box { int n; };\n" +
		"int f(void (*g)(int)) { if (p->a == 1) { p->b = 2; q.c += 1; q.d++; } return puts(\"x.e = 1; int no(void) {\"); }\n"))
	for _, c := range []struct {
		got  any
		want string
	}{
		{text.Functions(), "[f]"},
		{text.Variables(), "[shown]"},
		{text.captures(dataLine), "[table]"},
		{text.Assigned(), "[b c d]"},
		{text.guard(), "A_H"},
		{text.macros(), "[{A_H  false} {SUM (a) (a + 1) true} {LATE (1) false}]"},
		{[]bool{text.Preamble().Defines("SUM"), text.Preamble().Defines("LATE")}, "[true false]"},
		{[]bool{text.Undefines("NDEBUG"), text.Undefines("SUM")}, "[true false]"},
		{[]bool{text.Completes("box"), text.Completes("table")}, "[true false]"},
		{[]bool{text.renamesLines(), ReadC([]byte("# /* */ 7 \"a.c\"")).renamesLines(), ReadC([]byte("%:li\\\nne 7")).renamesLines()}, "[false true true]"},
	} {
		if got := fmt.Sprint(c.got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestSpelling(t *testing.T) {
	for symbol, want := range map[string]string{
		"pk_parse": "pk_parse", "_Z4dealPKhm": "deal", "_ZL4peekv": "peek", "_Z3sumDn": "sum",
		"_ZNK4deck6Reader4lastEv": "last", "_ZN4deck6ReaderC2Ev": "", "_ZN4deck6ReaderD1Ev": "",
	} {
		if got := Spelling(symbol); got != want {
			t.Errorf("%s: got %q, want %q", symbol, got, want)
		}
	}
}
