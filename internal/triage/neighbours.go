package triage

import (
	"bytes"
	"slices"

	"anvil/internal/crash"
)

// Neighbours are inputs a small change away: one of them is usually harmless, and others show
// whether a fix goes deeper than the one input.
func Neighbours(input []byte, kind crash.Kind) [][]byte {
	var near [][]byte
	most := 48
	if kind == crash.Timeout || len(input) > 64<<10 {
		most = 4 // each of these may be as slow or as large as the input
	}
	step := max(len(input)/most, 1)
	for at := len(input) - 1; at >= 0; at -= step {
		near = append(near, input[:at])
		for _, b := range []byte{0, input[at] - 1, input[at] + 1} {
			if b != input[at] {
				changed := slices.Clone(input)
				changed[at] = b
				near = append(near, changed)
			}
		}
	}
	for _, tail := range [][]byte{{0}, {'\n'}, make([]byte, 64), bytes.Repeat([]byte("a"), 300), make([]byte, 4096)} {
		near = append(near, slices.Concat(input, tail))
	}
	return append(near, []byte("a"), []byte("plain text\n"), make([]byte, 64))
}
