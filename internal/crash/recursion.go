package crash

import "slices"

// deepStack is a depth at which one repeat is enough to show recursion: a
// long cycle fits only twice in the 250 or so frames that a sanitizer prints.
const deepStack = 100

// deepestStack bounds the search in a log that no sanitizer wrote.
const deepestStack = 2048

// recursion returns the functions that every round of a recursion passes
// through, innermost first and starting from the least name, or nil if the
// stack does not recurse.
//
// For a plain cycle that is the whole cycle. Where the rounds vary, as with
// arrays and objects nested in a mix, it is what they have in common, which
// does not depend on the part of the input that the printed frames show.
func recursion(names []string) []string {
	names = names[:min(len(names), deepestStack)]
	// The top is wherever the stack happened to run out, and may be a side call.
	loop := longestLoop(names[len(names)/4:])
	members := slices.Compact(slices.Sorted(slices.Values(loop)))
	if len(loop) == len(members) || len(names) < deepStack && len(loop) <= 2*len(members) {
		return nil
	}
	hubs := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return loopsWithout(loop, name) })
	if len(hubs) == 0 {
		return members
	}
	var cycle []string
	start := slices.Index(loop, hubs[0])
	for _, name := range slices.Concat(loop[start:], loop[:start]) {
		if slices.Contains(hubs, name) && !slices.Contains(cycle, name) {
			cycle = append(cycle, name)
		}
	}
	return cycle
}

// longestLoop returns the longest stretch in which every function leads back to every other.
func longestLoop(names []string) []string {
	last := map[string]int{}
	for i, name := range names {
		last[name] = i
	}
	var longest []string
	start, end := 0, 0
	for i, name := range names {
		if end = max(end, last[name]); end == i {
			if i+1-start >= len(longest) {
				longest = names[start : i+1]
			}
			start = i + 1
		}
	}
	return longest
}

// loopsWithout reports whether some function comes round again without passing through hub.
func loopsWithout(loop []string, hub string) bool {
	seen := map[string]bool{}
	for _, name := range loop {
		switch {
		case name == hub:
			clear(seen)
		case seen[name]:
			return true
		default:
			seen[name] = true
		}
	}
	return false
}
