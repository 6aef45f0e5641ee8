package api

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/failure"
)

// rootMarker names a typedef before each #include, to show in the dump which one is being read.
const rootMarker = "anvil_include_"

func groupSource(group []string) string {
	var b strings.Builder
	b.WriteString(Prelude)
	for i, h := range group {
		fmt.Fprintf(&b, "typedef int %s%d;\n#include \"%s\"\n", rootMarker, i, h)
	}
	return b.String()
}

// run keeps "does not compile" apart from "could not run".
func (r *reader) run(ctx context.Context, cxx bool, source string, stdout io.Writer, args ...string) (string, bool, error) {
	args = append([]string{"-fsyntax-only", "-w", "-fno-color-diagnostics"}, args...)
	diagnostics, ok, err := r.clang(ctx, cxx, source, args, stdout)
	switch {
	case ctx.Err() != nil:
		return "", false, ctx.Err()
	case ok && err == nil:
		return diagnostics, true, nil
	case errorLine.MatchString(diagnostics):
		return diagnostics, false, nil
	case err != nil:
		return "", false, fmt.Errorf("reading the public headers: %w", err)
	}
	return "", false, failure.Blocked("clang could not read the public headers: %s", firstError(diagnostics))
}

var (
	errorLine    = regexp.MustCompile(`(?m)^(.+?):(\d+):\d+: (?:fatal )?error: .*`)
	includedFrom = regexp.MustCompile(`^In file included from (.+):(\d+):$`)
	dependency   = regexp.MustCompile(`(?:\\ |\S)+`)
	makeEscapes  = strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$")
)

func firstError(diagnostics string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(diagnostics), "\n")
	return cmp.Or(errorLine.FindString(diagnostics), first, "it printed nothing")
}

// complaint is an error, and the outermost file and line that led to it.
type complaint struct {
	file    string
	line    int
	message string
}

// complaints leaves out an error in the same file as the one before, for which clang prints no chain.
func complaints(diagnostics string) []complaint {
	var all []complaint
	var chain []string
	for line := range strings.SplitSeq(diagnostics, "\n") {
		if m := includedFrom.FindStringSubmatch(line); m != nil {
			if chain == nil {
				chain = m
			}
			continue
		}
		if m := errorLine.FindStringSubmatch(line); m != nil {
			if chain == nil {
				chain = m
			}
			n, _ := strconv.Atoi(chain[2])
			all = append(all, complaint{path.Clean(chain[1]), n, line})
		}
		chain = nil
	}
	return all
}

// probe compiles each header as a file of its own, in one run. It returns those
// that lack a file, which no order of inclusion mends.
func (r *reader) probe(ctx context.Context, cxx bool, headers []string) (hopeless map[string]bool, err error) {
	args := []string{"-Wfatal-errors", "-ferror-limit=1"}
	for _, m := range regexp.MustCompile(`<(.+)>`).FindAllStringSubmatch(Prelude, -1) {
		args = append(args, "-include", m[1])
	}
	language := "c"
	if cxx {
		language = "c++"
	}
	args = append(append(args, "-x", language), headers...)
	diagnostics, _, err := r.run(ctx, cxx, "", io.Discard, args...)
	if err != nil {
		return nil, err
	}
	for _, h := range headers {
		r.alone[h] = true
	}
	hopeless = map[string]bool{}
	for _, c := range complaints(diagnostics) {
		r.alone[c.file], r.reasons[c.file] = false, c.message
		hopeless[c.file] = strings.Contains(c.message, "file not found")
	}
	return hopeless, nil
}

// settle finds as many of the headers as compile together, in an order that works.
func (r *reader) settle(ctx context.Context, cxx bool, pending []string) ([]string, error) {
	var group []string
	pending = slices.Clone(pending)
	// One broken header can spoil those after it, so a round that gains nothing is tried backwards too.
	for stalled := 0; len(pending) > 0 && stalled < min(2, len(pending)); {
		grown, err := r.extend(ctx, cxx, group, pending)
		if err != nil {
			return nil, err
		}
		if stalled++; len(grown) > len(group) {
			stalled = 0
		}
		group = grown
		pending = slices.DeleteFunc(pending, func(h string) bool { return r.read[h] })
		slices.Reverse(pending)
	}
	return group, nil
}

// extend appends the candidates to a group, dropping those that clang blames until the rest compile.
func (r *reader) extend(ctx context.Context, cxx bool, group, candidates []string) ([]string, error) {
	for len(candidates) > 0 {
		trial := slices.Concat(group, candidates)
		var dependencies strings.Builder
		diagnostics, ok, err := r.run(ctx, cxx, groupSource(trial), &dependencies, "-ferror-limit=0", "-fno-caret-diagnostics", "-MD", "-MF", "-")
		if err != nil {
			return nil, err
		}
		if ok {
			for _, file := range append(dependency.FindAllString(dependencies.String(), -1), trial...) {
				r.read[path.Clean(makeEscapes.Replace(file))] = true
			}
			return trial, nil
		}
		blamed := map[string]bool{}
		for _, c := range complaints(diagnostics) {
			i := (c.line - strings.Count(Prelude, "\n") - 2) / 2
			if c.file == "<stdin>" && i >= len(group) && i < len(trial) && !blamed[trial[i]] {
				blamed[trial[i]], r.reasons[trial[i]] = true, c.message
			}
		}
		if len(blamed) == 0 {
			last := candidates[len(candidates)-1]
			blamed[last], r.reasons[last] = true, firstError(diagnostics)
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(h string) bool { return blamed[h] })
	}
	return group, nil
}
