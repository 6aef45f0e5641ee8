package exchange

import (
	"errors"
	"os"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/record"
	"anvil/internal/source"
)

// fuzzFiles hands check whatever parses, with a small pinned tree to set it against.
func fuzzFiles(f *testing.F, seed string, check func(*testing.T, input, *finder)) {
	w := anviltest.Workspace(f)
	target := anviltest.Target(f, w, "toy", anviltest.Write(f, f.TempDir(), map[string]string{"src/parse.c": "a\nb\nc\nc\nd\ne\nf\n"}))
	tree, err := w.Tree(f.Context(), target)
	anviltest.Must(f, err)
	content, err := os.ReadFile(seed)
	anviltest.Must(f, err)
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		if in, err := parse("in.json", content, &Result{}); err == nil {
			check(t, in, newFinder(target, tree))
		}
	})
}

// Any result must make a valid candidate, in the pinned source, that a second import knows.
func FuzzSARIF(f *testing.F) {
	blank := record.Finding{Format: record.Format, ID: "toy-00000000", Target: "toy", Status: record.Candidate, Evidence: record.Unverified}
	fuzzFiles(f, "testdata/varied.sarif", func(t *testing.T, in input, finder *finder) {
		text := newSourceText(finder.tree)
		var sightings []*sighting
		var filed []*record.Doc[record.Finding]
		for i := range in.runs {
			for _, a := range alertsOf(&in.runs[i]) {
				file := finder.resolve(map[string]bool{a.path: true})[a.path]
				if _, pinned := finder.tree.File(file); file != "" && !pinned {
					t.Fatalf("%q came to %q", a.path, file)
				}
				s := sight(a, file, text)
				if s.title() == "" {
					continue
				}
				doc := s.candidate(blank, record.NewOwners(nil))
				_, err := doc.Render()
				anviltest.Must(t, err)
				sightings, filed = append(sightings, s), append(filed, doc)
			}
		}
		match(sightings, filed, text)
		for _, s := range sightings {
			if s.known == nil || s.moved() {
				t.Fatalf("a second import would change %+v", s)
			}
		}
	})
}

// Any advisory that parses must make a valid record.
func FuzzOSV(f *testing.F) {
	fuzzFiles(f, "testdata/advisories.json", func(t *testing.T, in input, finder *finder) {
		for _, a := range in.advisories {
			a.Target = "toy"
			v := a.against(finder, func() (*source.History, error) { return nil, errors.ErrUnsupported })
			_, err := (&record.Doc[record.Advisory]{Value: v, Body: a.details}).Render()
			anviltest.Must(t, err)
		}
	})
}
