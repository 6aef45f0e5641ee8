package crash

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed runtime.txt
var skipList string

// A skipRule holds one pattern per field. A nil pattern asks nothing.
type skipRule struct{ function, file, module *regexp.Regexp }

var skipRules = sync.OnceValue(func() []skipRule {
	var rules []skipRule
	for paragraph := range strings.SplitSeq(skipList, "\n\n") {
		patterns := map[string][]string{}
		for line := range strings.Lines(paragraph) {
			if field, pattern, _ := strings.Cut(strings.TrimSpace(line), " "); field != "#" {
				patterns[field] = append(patterns[field], pattern)
			}
		}
		anchored := func(field string) *regexp.Regexp {
			if patterns[field] == nil {
				return nil
			}
			return regexp.MustCompile("^(?:" + strings.Join(patterns[field], "|") + ")$")
		}
		if rule := (skipRule{anchored("function"), anchored("file"), anchored("module")}); rule != (skipRule{}) {
			rules = append(rules, rule)
		}
	}
	return rules
})

// Runtime reports whether the frame is in a sanitizer, the allocator, the C
// or C++ library or the fuzzing engine, by the rules in runtime.txt.
func (f Frame) Runtime() bool {
	name, file, module := f.Name(), f.File, path.Base(f.Module)
	if file != "" {
		file = path.Clean(file)
	}
	meets := func(pattern *regexp.Regexp, s string) bool { return pattern == nil || pattern.MatchString(s) }
	return slices.ContainsFunc(skipRules(), func(r skipRule) bool {
		return meets(r.module, module) && meets(r.file, file) && meets(r.function, name)
	})
}
