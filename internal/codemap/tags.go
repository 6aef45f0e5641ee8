package codemap

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"anvil/internal/record"
	"anvil/internal/source"
)

const (
	maxTags = 4
	// dilution caps a module's lines: a parser is no less a parser for sharing a huge file.
	dilution = 2 * maxLines
)

// codeFile is a file in scope, with what a scan found in it.
type codeFile struct {
	source.File
	cueLines []int32 // by pattern
	includes []string
	table    bool // a long list of constants, with no function
}

// readCode scans files on every core.
func readCode(tree *source.Tree, files []source.File, patterns []record.Pattern) ([]*codeFile, error) {
	tables := map[string]*cueTable{}
	for _, language := range Languages(files) {
		table, err := compileCues(patterns, language)
		if err != nil {
			return nil, err
		}
		tables[language] = table
	}
	code := make([]*codeFile, len(files))
	var next atomic.Int64
	var group errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
				text, err := tree.ReadFile(files[i].Path)
				if err != nil {
					return err
				}
				language := Language(files[i].Path)
				found := scan(tables[language], language, text)
				code[i] = &codeFile{files[i], make([]int32, len(patterns)), found.includes, found.constants && files[i].Lines >= minLines}
				for _, h := range found.hits {
					code[i].cueLines[h.pattern]++
				}
			}
			return nil
		})
	}
	return code, group.Wait()
}

// tags lists the patterns whose cues pass both of their thresholds, by how far they pass.
func tags(files []*codeFile, patterns []record.Pattern) []string {
	lines, cueLines := 0, make([]float64, len(patterns))
	for _, f := range files {
		lines += f.Lines
		for p, n := range f.cueLines {
			cueLines[p] += float64(n)
		}
	}
	var ids []string
	margin := map[string]float64{}
	for p, pattern := range patterns {
		needed := max(1, float64(pattern.MinLines), pattern.PerKLOC*float64(min(lines, dilution))/1000)
		if cueLines[p] >= needed {
			ids = append(ids, pattern.ID)
			margin[pattern.ID] = cueLines[p] / needed
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(cmp.Compare(margin[b], margin[a]), cmp.Compare(a, b)) })
	return ids[:min(len(ids), maxTags)]
}
