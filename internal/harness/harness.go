// Package harness writes libFuzzer harnesses for a library's public functions.
//
// A fault that a harness causes is a false claim, which is worse than a missing
// harness. So wherever types, names and comments leave a contract in doubt, the
// function is skipped and the reason given.
package harness

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
)

// Harness is the source of one libFuzzer entry point.
type Harness struct {
	Name    string // unique, stable, and usable as a file name
	Entry   api.Function
	CXX     bool
	Source  string
	Calls   []string // the Name of every library function that it calls
	Promise float64  // from 0 to 1: how likely Entry is to parse untrusted input
	// Fallback calls Entry with no follow-up calls. It is nil when that is all this one does.
	Fallback *Harness
}

// Skip is a function that takes input and has no harness.
type Skip struct {
	Function api.Function
	Reason   string
}

// Plan writes a harness for each public function that takes input and whose other
// parameters are plain, best first. defined says whether the built library has a
// symbol, and include gives what goes between the quotes of a header's #include.
func Plan(a *api.API, defined func(symbol string) bool, include func(header string) string) (harnesses []Harness, skipped []Skip) {
	lib := newLibrary(a, defined)
	listed := map[string]bool{}
	place := func(f api.Function) string { return fmt.Sprint(f.Name, f.Header, f.Line) }
	for _, f := range lib.functions {
		listed[place(f.Function)] = true
		input, takes := f.input()
		if !takes {
			continue
		}
		h, err := lib.write(f, input, include, false)
		if err != nil {
			skipped = append(skipped, Skip{f.Function, err.Error()})
			continue
		}
		if bare, err := lib.write(f, input, include, true); err == nil && bare.Source != h.Source {
			bare.Name += "-bare"
			h.Fallback = &bare
		}
		harnesses = append(harnesses, h)
	}
	for _, f := range a.Functions {
		if _, takes := newFunction(f).input(); takes && !listed[place(f)] {
			listed[place(f)] = true
			reason := "the build does not define it"
			if f.Template {
				reason = "it is a template"
			}
			skipped = append(skipped, Skip{f, reason})
		}
	}
	slices.SortStableFunc(harnesses, func(x, y Harness) int {
		return cmp.Or(cmp.Compare(y.Promise, x.Promise), strings.Compare(x.Name, y.Name))
	})
	return harnesses, skipped
}

func (lib *library) write(f *function, input int, include func(string) string, bare bool) (Harness, error) {
	if err := f.refusal(input); err != nil {
		return Harness{}, err
	}
	w := &writer{lib: lib, cxx: f.CXX, bare: bare}
	w.initialise(f)
	var err error
	if f.cursor != nil {
		err = w.stream(f)
	} else {
		err = w.entry(f, input)
	}
	if err != nil {
		return Harness{}, err
	}
	return Harness{
		Name: lib.name(f), Entry: f.Function, CXX: f.CXX,
		Source: w.source(f, include), Calls: w.calls, Promise: f.promise(input, w.decoders),
	}, nil
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(name string) string {
	s := unsafeInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(s[:min(len(s), 80)], "-")
}

// name adds a digest of the symbol wherever the name alone might not be unique.
func (lib *library) name(f *function) string {
	s := slug(f.Name)
	if f.CXX || lib.slugs[s] > 1 || s == "" || strings.HasSuffix(s, "-bare") {
		sum := sha256.Sum256([]byte(f.Symbol))
		return fmt.Sprintf("%s-%x", cmp.Or(s, "entry"), sum[:4])
	}
	return s
}
