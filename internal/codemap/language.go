// Package codemap divides a source tree into modules and tags them with patterns.
package codemap

import (
	"path"
	"slices"
	"strings"

	"anvil/internal/source"
)

var extensions = index(map[string]string{
	"c":          ".c .h .inc",
	"cpp":        ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .inl .ipp .tcc .tpp .cu",
	"objc":       ".m .mm",
	"asm":        ".s .asm",
	"grammar":    ".y .yy .l .ll .rl .re",
	"python":     ".py .pyx",
	"javascript": ".js .jsx .mjs .cjs .vue .svelte",
	"typescript": ".ts .tsx .mts .cts",
	"go":         ".go",
	"java":       ".java .jsp",
	"kotlin":     ".kt",
	"scala":      ".scala",
	"csharp":     ".cs",
	"swift":      ".swift",
	"php":        ".php .phtml",
	"rust":       ".rs",
	"zig":        ".zig",
	"ruby":       ".rb",
	"perl":       ".pl .pm",
	"ada":        ".adb .ads",
	"pascal":     ".pas",
	"fortran":    ".f .f90",
	"lua":        ".lua",
	"shell":      ".sh .bash .zsh .ps1",
	"template":   ".ejs .erb .hbs .pug .twig .jinja .jinja2 .njk .gohtml",
})

// index turns lists of space-separated words inside out.
func index[T comparable](lists map[T]string) map[string]T {
	out := map[string]T{}
	for value, list := range lists {
		for _, word := range strings.Fields(list) {
			out[word] = value
		}
	}
	return out
}

func set(list string) map[string]bool { return index(map[bool]string{true: list}) }

func extension(file string) string { return strings.ToLower(path.Ext(file)) }

// Language names the language of a file, or returns "" when the file is not code.
func Language(file string) string {
	ext := extension(file)
	if (ext == ".html" || ext == ".tmpl") && (strings.Contains("/"+file, "/templates/") || strings.Contains("/"+file, "/views/")) {
		return "template"
	}
	return extensions[ext]
}

// languageOf also knows that a link or a binary is not code, whatever its name.
func languageOf(f source.File) string {
	if f.Binary || isLink(f) {
		return ""
	}
	return Language(f.Path)
}

func isLink(f source.File) bool { return f.Link != "" }

func isC(language string) bool { return language == "c" || language == "cpp" }

var headerExtensions = set(".h .hh .hpp .hxx .h++")

func isHeader(file string) bool { return headerExtensions[extension(file)] }

// Lines counts the lines of the files that are code.
func Lines(files []source.File) int {
	lines := 0
	for _, f := range files {
		if languageOf(f) != "" {
			lines += f.Lines
		}
	}
	return lines
}

// Languages lists the languages of files, in alphabetical order.
func Languages(files []source.File) []string {
	var languages []string
	for _, f := range files {
		if l := languageOf(f); l != "" && !slices.Contains(languages, l) {
			languages = append(languages, l)
		}
	}
	slices.Sort(languages)
	return languages
}
