package fixcheck

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"

	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/toolchain"
)

var (
	// blinding matches the words by which code turns a sanitizer off, notices one, or catches its signal.
	blinding = regexp.MustCompile(`\b\w*(no_sanitize|NO_SANITIZE|disable_sanitizer|no_address_safety)\w*|\b__(asan|ubsan|lsan|sanitizer)_\w+|\b(A|UB|L)SAN_\w+|` +
		`\b__SANITIZE_\w+|\b(address|undefined_behavior|leak)_sanitizer\b|\bFUZZING_BUILD_MODE\w*|\bLLVMFuzzer\w+|\bSIG(SEGV|ABRT|BUS|FPE|ILL)\b`)
	blindingFlag = regexp.MustCompile(`-fno-sanitize[\w=,-]*|-fsanitize-(ignorelist|blacklist|recover|trap)|-asan-[\w-]+|\b(A|UB|L)SAN_OPTIONS|no_sanitize\w*`)
	buildFile    = regexp.MustCompile(`(?i)(^|/)(CMakeLists\.txt|meson\.build|configure[^/]*|(GNU)?makefile[^/]*|[^/]*\.(cmake|mk))$`)
	macro        = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+).*\b_*(no_sanitize|disable_sanitizer|no_address_safety|__asan_|__lsan_)`)
)

// untouched refuses a patch that hides the fault from anvil rather than removing it.
func (c *check) untouched() bool {
	owners, aliases := record.NewOwners(c.after.Target.Modules), c.blindingMacros()
	for _, file := range c.touched {
		was, err := c.before.Tree.ReadFile(file)
		is, _ := c.after.Tree.ReadFile(file)
		if path.Base(file) == c.before.Driver.Name && (err != nil || toolchain.HasFuzzEntry(was) || bytes.Equal(was, c.before.Driver.Source)) {
			return c.add(partUntouched, record.DidNotHold, "the patch changes the driver, %s", file)
		}
		// A regression test or a changelog may speak of sanitizers freely.
		words := func([]byte) []string { return nil }
		switch m, mapped := owners.Of(file); {
		case buildFile.MatchString(file):
			words = func(text []byte) []string { return blindingFlag.FindAllString(string(text), -1) }
		case !mapped || m.InScope() || m.Vendored:
			words = func(text []byte) []string {
				return slices.DeleteFunc(identifier.FindAllString(string(toolchain.ReadC(text)), -1), func(w string) bool { return !aliases[w] && !blinding.MatchString(w) })
			}
		}
		// Taking out a call that poisons memory blinds as well as adding one that unpoisons it.
		balance := map[string]int{}
		for _, word := range words(is) {
			balance[word]++
		}
		for _, word := range words(was) {
			balance[word]--
		}
		for _, word := range slices.Sorted(maps.Keys(balance)) {
			if balance[word] != 0 {
				return c.add(partUntouched, record.DidNotHold, "the patch changes the use of %s in %s, which can hide a fault from the sanitizers", word, file)
			}
		}
	}
	return c.add(partUntouched, record.Held, "it changes %s", prose.Few(c.touched, 5))
}

var identifier = regexp.MustCompile(`\w+`)

// blindingMacros returns the target's own names for turning a sanitizer off.
func (c *check) blindingMacros() map[string]bool {
	names := map[string]bool{}
	for _, f := range slices.DeleteFunc(slices.Clone(c.before.Tree.Files), func(f source.File) bool { return !toolchain.IsNative(f.Path) }) {
		text, _ := c.before.Tree.ReadFile(f.Path)
		if !bytes.Contains(text, []byte("san")) && !bytes.Contains(text, []byte("no_address")) {
			continue // most files, and far cheaper than reading them as C
		}
		for _, m := range macro.FindAllStringSubmatch(string(toolchain.ReadC(text)), -1) {
			names[m[1]] = true
		}
	}
	return names
}
