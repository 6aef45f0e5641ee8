package fuzz

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

func linesFile(w *workspace.Workspace, t record.Target) string {
	return w.Cache("corpus", t.Name, "lines-"+record.ShortHash(strings.TrimPrefix(t.Pin.Digest, "sha256:"))+".json")
}

// Lines returns what fuzzing has run of the pinned source. Like the corpora that it comes from,
// it is a cache that guides the next harness: no attempt rests on it.
func Lines(w *workspace.Workspace, t record.Target) toolchain.Lines {
	lines := toolchain.Lines{}
	text, _ := os.ReadFile(linesFile(w, t))
	if json.Unmarshal(text, &lines) != nil || lines == nil {
		return toolchain.Lines{}
	}
	return lines
}

func (c *campaign) rememberLines(all toolchain.Lines) error {
	lines := Lines(c.Checker.WS, c.Build.Target)
	lines.Add(all)
	for _, r := range c.runners {
		lines.Add(r.reach.Lines)
	}
	text, err := json.Marshal(lines)
	if err != nil {
		return err
	}
	file := linesFile(c.Checker.WS, c.Build.Target)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}
