package crash

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"anvil/internal/failure"
)

func stackOf(names ...string) []Frame {
	var stack []Frame
	for _, name := range names {
		stack = append(stack, Frame{Function: name, File: "/src/toy.c", Line: 1})
	}
	return stack
}

func overflowKey(t *testing.T, names []string) string {
	t.Helper()
	s, err := Sign(Report{Kind: StackOverflow, Stack: stackOf(names[:min(len(names), 250)]...)}, inToy, "")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(s.Frames, " ")
}

func TestARecursionKeepsItsKeyWhereverItIsCut(t *testing.T) {
	var long []string
	for i := range 70 {
		long = append(long, fmt.Sprintf("f%02d", i))
	}
	for _, c := range []struct {
		rounds []string // one is drawn for each level
		want   string
	}{
		{[]string{"walk"}, "walk"},
		{[]string{"value array"}, "array value"},
		{[]string{"c b a"}, "a c b"},
		{[]string{"term sum expr group factor"}, "expr group factor"},
		{[]string{strings.Join(long, " ")}, "f00 f01 f02"},
		{[]string{"visit left visit right"}, "visit"},
		{[]string{"a a b b"}, "a b"},
		{[]string{"array value", "member object value"}, "value"},
		{[]string{"array value next", "object value next", "tuple value next"}, "next value"},
		{[]string{"value", "array value"}, "value"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			var names []string
			for len(names) < 400 {
				names = append(names, strings.Fields(c.rounds[random.IntN(len(c.rounds))])...)
			}
			// Side calls on top, which may recurse a little or re-enter the cycle.
			leaves := []string{"aside", "aside", "grow", names[0]}
			names = names[random.IntN(100):]
			for range random.IntN(20) {
				names = slices.Insert(names, 0, leaves[random.IntN(len(leaves))])
			}
			if got := overflowKey(t, names); got != c.want {
				t.Fatalf("%v: got %q, want %q, from %v", c.rounds, got, c.want, names[:40])
			}
		}
	}
}

func TestShallowStackOverflows(t *testing.T) {
	for stack, want := range map[string]string{
		"fill decode load run":                        "fill decode load",
		"fill visit child visit run":                  "fill visit child",
		"fill walk walk walk walk walk load run":      "walk",
		"tree node tree node tree node tree node run": "node tree",
		"node tree node tree node tree run":           "node tree",
	} {
		if got := overflowKey(t, strings.Fields(stack)); got != want {
			t.Errorf("%s: got %q, want %q", stack, got, want)
		}
	}
}

func TestEqualAndNear(t *testing.T) {
	sig := func(s string) Signature {
		words := strings.Fields(s)
		return Signature{SignatureVersion, Kind(words[0]), words[1:]}
	}
	for _, c := range []struct {
		a, b        string
		equal, near bool
	}{
		{"abort a b c", "abort a b c", true, false},
		{"abort a b c", "assertion a b c", false, true},
		{"abort a b c", "abort a x y", false, true},
		{"abort a b c", "abort x a b", false, true},
		{"abort a b c", "abort x y c", false, false},
		{"abort a b b", "abort x y b", false, false},
		{"abort Reader::next b", "abort next y", false, true},
		{"abort Reader::next b", "abort Writer::next y", false, false},
		{"stack-overflow array value", "stack-overflow value", false, true},
		{"timeout harness:a", "out-of-memory harness:a", false, false},
		{"timeout harness:a", "timeout harness:b", false, false},
	} {
		for _, p := range [][2]Signature{{sig(c.a), sig(c.b)}, {sig(c.b), sig(c.a)}} {
			if p[0].Equal(p[1]) != c.equal || (p[0].Key() == p[1].Key()) != c.equal || p[0].Near(p[1]) != c.near {
				t.Errorf("%s and %s: want equal %t, near %t", p[0].Key(), p[1].Key(), c.equal, c.near)
			}
		}
	}
	newer := sig("abort a")
	newer.Version++
	if newer.Equal(sig("abort a")) || newer.Key() == sig("abort a").Key() {
		t.Error("the version does not count")
	}
}

func TestSignSaysWhyNot(t *testing.T) {
	for why, c := range map[string]struct {
		report Report
		kind   failure.Kind
	}{
		"cut short":      {Report{Kind: Abort, Stack: stackOf("a"), Truncated: "cut short"}, failure.CouldNotRun},
		"no stack":       {Report{Kind: Abort}, failure.CouldNotRun},
		"not symbolised": {Report{Kind: Abort, Stack: append(stackOf("a"), Frame{Module: "/out/libtoy.so"})}, failure.CouldNotRun},
		"own code":       {Report{Kind: Abort, Stack: stackOf("main")}, failure.SaidNo},
		"harness":        {Report{Kind: Timeout}, failure.BadInput},
	} {
		_, err := Sign(c.report, inToy, "")
		if err == nil || !strings.Contains(err.Error(), why) || failure.KindOf(err) != c.kind {
			t.Errorf("%s: got %v", why, err)
		}
	}
}
