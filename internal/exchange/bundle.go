package exchange

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/kballard/go-shellquote"

	"anvil/internal/disclosure"
	"anvil/internal/failure"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Script is the one file of a bundle that a maintainer runs.
const Script = "reproduce.sh"

//go:embed reproduce.sh.tmpl
var scriptText string

// Every value goes into the script as a quoted word.
var script = template.Must(template.New(Script).Funcs(template.FuncMap{
	"word":  func(text string) string { return shellquote.Join(text) },
	"words": func(texts []string) string { return shellquote.Join(texts...) },
}).Parse(scriptText))

// Bundle writes a new folder that reproduces one finding on a maintainer's own checkout.
func Bundle(w *workspace.Workspace, f record.Finding, dir string) error {
	accounts, err := disclosure.Accounts(w, []record.Finding{f})
	if err != nil {
		return err
	}
	a := accounts[0]
	switch {
	case a.Shown.ID == "":
		return failure.No("no receipt shows %s with its present driver and input, so there is nothing to reproduce", f.ID).Hint("run `anvil verify %s`", f.ID)
	case a.Shown.RecipeChangedIn != "" && a.Shown.RecipeChangedIn == a.Of.Build.ChangedIn:
		return failure.No("an agent changed the recipe of %s, and it would run on the maintainer's machine", f.Target).Hint("read and accept it in `anvil review` first")
	}
	files, err := bundleFiles(w, a)
	if err != nil {
		return err
	}
	return writeFolder(filepath.Clean(dir), files)
}

func bundleFiles(w *workspace.Workspace, a disclosure.Account) (map[string][]byte, error) {
	files := map[string][]byte{}
	// The script's own names are fixed, and a driver's always ends as C or C++ does.
	for name, stored := range map[string]string{a.Driver: a.Driver, "input": a.Input, "control": a.Control, workspace.RecipeCopy: workspace.RecipeCopy} {
		if stored == "" {
			continue
		}
		content, err := w.Attachment(a.Finding, stored)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	recipe := string(files[workspace.RecipeCopy])
	if receipt.Hash([]byte(recipe)) != a.Shown.Hashes.Recipe {
		return nil, failure.No("the %s of %s is not the one that reproduced it", workspace.RecipeCopy, a.ID).Hint("run `anvil verify %s`", a.ID)
	}
	// A recipe in OSS-Fuzz's manner may compile harnesses that lie beside the source.
	harnesses, err := w.Files(workspace.HarnessesDir(a.Target))
	if err != nil {
		return nil, err
	}
	for name, content := range harnesses {
		if strings.Contains(recipe, "SRC") && strings.Contains(recipe, name) {
			files["beside/"+name] = content
		}
	}
	for name, content := range files {
		if name != "input" && name != "control" {
			files[name] = []byte(a.Veil.Text(string(content)))
		}
	}
	settings, err := settingsOf(a)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := script.Execute(&text, settings); err != nil {
		return nil, err
	}
	files[Script], files["README.md"] = text.Bytes(), readme(a)
	return files, nil
}

func readme(a disclosure.Account) []byte {
	var p disclosure.Page
	p.Line("# %s\n", a.Title)
	p.Line("This folder reproduces a fault in %s. Please keep it private until the fault is fixed.\n", a.Target)
	p.Line("    bash " + Script + " /path/to/your/checkout\n")
	p.Line("| last line | exit | meaning |\n|---|---|---|")
	p.Line("| REPRODUCED | 1 | the same kind of fault showed in the same function |")
	p.Line("| NOT REPRODUCED | 0 | it built, and every run ended without a fault |")
	p.Line("| COULD NOT TELL | 125 | it did not build, a tool is missing, or it failed in another way |\n")
	p.Line("These are the codes that `git bisect run` expects. The script needs Linux, bash, binutils, your usual build tools,")
	p.Line("and clang with its sanitizers and llvm-symbolizer (on Debian: clang, libclang-rt-dev and llvm).")
	p.Line("It passes on CLANG, CFLAGS, CXXFLAGS, LDFLAGS, PKG_CONFIG_PATH and CMAKE_PREFIX_PATH, for dependencies in unusual places.\n")
	if needs := a.Of.Depends.Targets; len(needs) > 0 {
		p.Line("It needs your own build of %s. Name the libraries in LDFLAGS, with -L and -l.\n", strings.Join(needs, ", "))
	}
	p.Line("It copies your checkout, with uncommitted changes, to a temporary folder, and builds only there.")
	p.Line("It runs the recipe and the driver as you, inside bubblewrap if you have that. Read both first.\n")
	p.Line("- **%s** calls your code.", a.Driver)
	p.Line("- **input** shows the fault.")
	if a.Control != "" {
		p.Line("- **control** is an input to compare it with.")
	}
	p.Line("- **%s** configures and builds the source. Edit it if your build has changed.", workspace.RecipeCopy)
	p.Line("\n## The finding\n")
	a.Tell(&p, 3)
	return []byte(p.String())
}

// writeFolder makes the folder appear whole or not at all, and replaces only an empty one.
func writeFolder(dir string, files map[string][]byte) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failure.Input("%s is already there, and is not an empty folder", dir).Hint("name a new one with --out")
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return failure.Input("%w", err)
	}
	aside, err := os.MkdirTemp(filepath.Dir(dir), ".tmp-bundle-")
	if err != nil {
		return failure.Input("%w", err)
	}
	defer os.RemoveAll(aside)
	for name, content := range files {
		mode := cmp.Or(map[string]fs.FileMode{Script: 0o755}[name], 0o644)
		if err := errors.Join(os.MkdirAll(filepath.Join(aside, path.Dir(name)), 0o755), os.WriteFile(filepath.Join(aside, name), content, mode)); err != nil {
			return err
		}
	}
	_ = os.Remove(dir)
	return os.Rename(aside, dir)
}
