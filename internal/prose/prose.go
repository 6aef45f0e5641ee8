// Package prose puts lists, counts and untrusted text into sentences.
package prose

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Few lists at most limit items, and counts the rest.
func Few(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Text spells out the characters that a terminal would obey, and keeps tabs and line breaks.
func Text(s string) string {
	obeyed := func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)
	}
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, obeyed) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if obeyed(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line is Text on one line.
func Line(s string) string { return Text(strings.Join(strings.Fields(s), " ")) }

// Clip shortens s to at most limit bytes, ending in an ellipsis if anything was cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(limit-len("…"), 0)], "") + "…"
}

// Fenced puts text in a Markdown code block that it cannot break out of.
func Fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimRight(Text(text), "\n") + "\n" + fence + "\n"
}

// Rev shortens a commit hash for reading.
func Rev(hash string) string { return hash[:min(len(hash), 10)] }

// Large rounds a count for reading: 950, 12k, 3.4M.
func Large(n int64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%dk", n/1e3)
	}
	return strconv.FormatInt(n, 10)
}
