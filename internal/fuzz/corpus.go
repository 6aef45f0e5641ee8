package fuzz

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"anvil/internal/codemap"
	"anvil/internal/record"
	"anvil/internal/sandbox"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Corpus is a folder of inputs that libFuzzer keeps. Untrusted code writes there.
type Corpus string

// nameOf is the name that libFuzzer gives an input.
func nameOf(input []byte) string {
	sum := sha1.Sum(input)
	return hex.EncodeToString(sum[:])
}

// Add puts in the inputs that are not there yet.
func (c Corpus) Add(inputs [][]byte) error {
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	for _, input := range inputs {
		// O_EXCL follows no link that a harness may have left under this name.
		f, err := os.OpenFile(filepath.Join(string(c), nameOf(input)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = f.Write(input)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (c Corpus) remove(input []byte) { _ = os.Remove(filepath.Join(string(c), nameOf(input))) }

// mostCorpusBytes bounds what is read into memory at once.
const mostCorpusBytes = 512 << 20

// Inputs reads the corpus, smallest first.
func (c Corpus) Inputs() [][]byte {
	entries, _ := os.ReadDir(string(c))
	var inputs [][]byte
	total := 0
	for _, e := range entries {
		if input, err := sandbox.ReadFile(string(c), e.Name(), toolchain.MaxInputSize); err == nil && total < mostCorpusBytes {
			inputs, total = append(inputs, input), total+len(input)
		}
	}
	slices.SortStableFunc(inputs, func(a, b []byte) int { return cmp.Compare(len(a), len(b)) })
	return inputs
}

// Limits on the samples that are taken from a target's tree.
const (
	largestSample = 128 << 10
	mostSamples   = 100
)

// Seeds returns the target's own seeds, then sample files from its source.
func Seeds(w *workspace.Workspace, target string, tree *source.Tree) ([][]byte, error) {
	own, err := w.Files(workspace.SeedsDir(target))
	if err != nil {
		return nil, err
	}
	var seeds [][]byte
	for _, name := range slices.Sorted(maps.Keys(own)) {
		seeds = append(seeds, own[name])
	}
	samples := codemap.Samples(tree, largestSample)
	for _, f := range samples[:min(len(samples), mostSamples)] {
		content, err := tree.ReadFile(f.Path)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, content)
	}
	return seeds, nil
}

// plainSeeds keep a corpus from being empty: libFuzzer would then start from a byte that it never saves.
var plainSeeds = [][]byte{{'a'}, make([]byte, 64), bytes.Repeat([]byte("a"), 64)}

var dictionaryEntry = regexp.MustCompile(`(?m)^\s*(?:\w+\s*=\s*)?("(?:[ !#-\[\]-~]|\\[\\"]|\\x[[:xdigit:]]{2}){1,64}")\s*$`)

// Dictionary holds the words of the target's own .dict files, and the literals of its code.
func Dictionary(t record.Target, tree *source.Tree) ([]byte, error) {
	owners := record.NewOwners(t.Modules)
	var code []source.File
	var out []byte
	for _, f := range tree.Files {
		if m, _ := owners.Of(f.Path); m.InScope() && toolchain.IsNative(f.Path) {
			code = append(code, f)
		} else if path.Ext(f.Path) == ".dict" && f.Link == "" && f.Size < 1<<20 {
			text, err := tree.ReadFile(f.Path)
			if err != nil {
				return nil, err
			}
			// libFuzzer refuses to start on one bad line, so only sound ones are passed on.
			for _, m := range dictionaryEntry.FindAllSubmatch(text, 1000) {
				out = append(append(out, m[1]...), '\n')
			}
		}
	}
	words, err := codemap.Literals(tree, code)
	for _, word := range words {
		if len(word) == 0 || len(word) > 64 {
			continue
		}
		out = append(out, '"')
		for _, b := range word {
			out = fmt.Appendf(out, `\x%02x`, b)
		}
		out = append(out, '"', '\n')
	}
	return out, err
}

// stretchedSize is enough nesting to use up an 8 MiB stack with small frames.
const stretchedSize = 1 << 20

// stretched blows up what already repeats in small inputs. Mutation alone takes far too long to
// nest deeply enough for unbounded recursion to show.
func stretched(corpus [][]byte) [][]byte {
	const most, longestUnit = 48, 12
	var out [][]byte
	seen := map[string]bool{}
	// A thing that stands three times over is more likely to nest than one that stands twice.
	for _, times := range []int{3, 2} {
		for _, input := range corpus {
			if len(input) > 256 {
				break
			}
			for size := 1; size <= longestUnit; size++ {
				for at := 0; at+times*size <= len(input) && at < 32; at++ {
					unit := input[at : at+size]
					primitive := bytes.Index(slices.Concat(unit[1:], unit), unit) == size-1
					if !primitive || seen[string(unit)] || !bytes.HasPrefix(input[at:], bytes.Repeat(unit, times)) {
						continue
					}
					seen[string(unit)] = true
					if out = append(out, slices.Concat(input[:at], bytes.Repeat(unit, stretchedSize/size), input[at:])); len(out) == most {
						return out
					}
					break
				}
			}
		}
	}
	return out
}
