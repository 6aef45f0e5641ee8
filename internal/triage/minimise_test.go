package triage

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestShrinkLeavesOnlyWhatMatters(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		needed := []byte("ABCDEFGHIJKL")[:r.IntN(12)]
		input := make([]byte, r.IntN(3000))
		for i := range input {
			input[i] = 'a' + byte(r.IntN(26))
		}
		cut := r.IntN(len(needed) + 1)
		first, second := needed[:cut], needed[cut:]
		input = slices.Insert(input, r.IntN(len(input)+1), first...)
		after := bytes.Index(input, first) + len(first)
		input = slices.Insert(input, after+r.IntN(len(input)-after+1), second...)
		runs := 0
		got, err := shrink(input, time.Now().Add(time.Hour), func(candidates [][]byte) (int, error) {
			runs += len(candidates)
			return slices.IndexFunc(candidates, func(c []byte) bool { return bytes.Contains(c, first) && bytes.Contains(c, second) }), nil
		})
		if err != nil || !bytes.Equal(got, needed) || runs > 400 {
			t.Fatalf("%d bytes became %q in %d runs, want %q: %v", len(input), got, runs, needed, err)
		}
	}
}

func TestShrinkStopsAtItsDeadline(t *testing.T) {
	got, err := shrink([]byte("as it was"), time.Now(), func([][]byte) (int, error) { return 0, nil })
	if err != nil || string(got) != "as it was" {
		t.Fatalf("got %q, %v", got, err)
	}
}
