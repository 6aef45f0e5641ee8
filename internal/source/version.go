package source

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// Dotted numbers are tried first, so that the digits in a name like "lib2-1.4" stay in the name.
	versionForms = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?)(\d+(?:\.\d+)+)(.*)$`),
		regexp.MustCompile(`^(|.*?[-_/]v?|[vr])(\d+(?:[-_]\d+)+)(.*)$`),
		regexp.MustCompile(`^([vr]?)(\d+)($|[-_.].*|rc\d*)$`),
	}
	digits = regexp.MustCompile(`\d+`)
	// Any other suffix, such as "-rc1" or "b2", marks a prerelease.
	releaseSuffix = regexp.MustCompile(`^([a-z]|z[a-z]|[-_.]?(p|pl|patch|post)\d+|[-_.]\d+|[-_.](final|stable|release|ga|lts)|\+.*)?$`)
	previewPrefix = regexp.MustCompile(`(^|[-_/])(alpha|beta|rc|pre|dev|test|nightly|snapshot)([-_/]|$)`)
)

// version is a tag read as a version. It has no numbers if it is not one.
type version struct {
	prefix, suffix string
	numbers        []int
}

func parseVersion(tag string) version {
	for _, form := range versionForms {
		if m := form.FindStringSubmatch(strings.ToLower(tag)); m != nil {
			return version{prefix: m[1], numbers: numbersIn(m[2]), suffix: m[3]}
		}
	}
	return version{}
}

func numbersIn(text string) []int {
	var numbers []int
	for _, run := range digits.FindAllString(text, -1) {
		n, _ := strconv.Atoi(run) // saturates on overflow
		numbers = append(numbers, n)
	}
	return numbers
}

func (v version) released() bool {
	return v.numbers != nil && releaseSuffix.MatchString(v.suffix) && !previewPrefix.MatchString(v.prefix)
}

func sortTags(tags []string) {
	versions := make(map[string]version, len(tags))
	for _, tag := range tags {
		versions[tag] = parseVersion(tag)
	}
	slices.SortFunc(tags, func(x, y string) int {
		a, b := versions[x], versions[y]
		return cmp.Or(
			falseFirst(a.numbers == nil, b.numbers == nil),
			slices.Compare(a.numbers, b.numbers),
			falseFirst(a.released(), b.released()),
			strings.Compare(digits.ReplaceAllString(a.suffix, ""), digits.ReplaceAllString(b.suffix, "")),
			slices.Compare(numbersIn(a.suffix), numbersIn(b.suffix)),
			strings.Compare(x, y),
		)
	})
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// latestRelease picks from sorted tags. A labelled date, such as "corpus-2024-01-31",
// would outrank every real version, so it counts only when there is nothing else.
func latestRelease(tags []string) (string, bool) {
	var dated string
	for _, tag := range slices.Backward(tags) {
		switch v := parseVersion(tag); {
		case !v.released():
		case v.numbers[0] < 1900 || v.prefix == "" || v.prefix == "v":
			return tag, true
		default:
			dated = cmp.Or(dated, tag)
		}
	}
	return dated, dated != ""
}
