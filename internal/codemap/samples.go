package codemap

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"anvil/internal/source"
)

var (
	// sampleWords rank the folders that hold inputs.
	sampleWords = index(map[int]string{
		3: "corpus corpora seed seeds",
		2: "testdata input inputs sample samples fixtures testcases cases data images files",
		1: "test tests testsuite testing regress fuzz fuzzer fuzzers fuzzing example examples demo demos bench benchmark benchmarks",
	})
	notSamples = set(".dict .options .o .a .so .dll .lib .exe .class .pyc .jar .md .rst .adoc .1 .3 .expected")
)

// Samples lists the tree's own sample inputs of at most maxSize bytes, best first. It takes one
// from each folder and extension in turn, so that any first few are varied.
func Samples(tree *source.Tree, maxSize int64) []source.File {
	type sample struct {
		source.File
		merit, turn int
	}
	var samples []sample
	seen := map[string]bool{}
	for _, f := range tree.Files {
		if f.Size == 0 || f.Size > maxSize || isLink(f) || seen[f.Hash] {
			continue
		}
		if merit := sampleMerit(f); merit > 0 {
			seen[f.Hash] = true
			samples = append(samples, sample{File: f, merit: merit})
		}
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Or(b.merit-a.merit, cmp.Compare(a.Size, b.Size)) })
	turns := map[[2]string]int{}
	for i, s := range samples {
		family := [2]string{folderOf(s.Path), extension(s.Path)}
		turns[family]++
		// A better folder gets more turns, without shutting the others out.
		samples[i].turn = (turns[family] - 1) / s.merit
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return a.turn - b.turn })
	files := make([]source.File, len(samples))
	for i, s := range samples {
		files[i] = s.File
	}
	return files
}

// sampleMerit is 0 for a file that is no sample.
func sampleMerit(f source.File) int {
	if languageOf(f) != "" || notSamples[extension(f.Path)] {
		return 0
	}
	merit := 0
	for name := range strings.SplitSeq(folderOf(f.Path), "/") {
		if name == "" {
			continue
		}
		if r := folderRole(name, false); r == vendored || r == ci || r == docs && merit == 0 {
			return 0
		}
		for _, word := range words(name) {
			merit = max(merit, sampleWords[word])
		}
	}
	if name := words(stemOf(f.Path)); merit == 0 && len(name) > 0 {
		merit = min(sampleWords[strings.TrimRight(name[0], "0123456789")], 1)
	}
	// Among samples, .txt and .in are formats like any other.
	first, _, _ := strings.Cut(strings.ToLower(path.Base(f.Path)), ".")
	ext := extension(f.Path)
	plain := (ext == ".txt" || ext == ".pdf" || ext == ".toml" || ext == ".cfg" || ext == ".in" && !strings.Contains(stemOf(f.Path), ".")) && first != "" && !buildNames[first] && !docNames[first]
	if fileRole(f) != assets && !plain {
		return 0
	}
	if first == "dictionary" {
		return 0
	}
	return merit
}
