package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Holder says who holds a target, or "" if no one does.
func (w *Workspace) Holder(target string) string {
	if id := w.Held(target); id != "" {
		return "the research session " + id
	}
	file := flock.New(filepath.Join(w.private("locks"), target+".lock"))
	holder, _ := os.ReadFile(file.Path())
	if len(holder) == 0 {
		return ""
	}
	// A process that was killed leaves its name behind.
	defer file.Close()
	if free, _ := file.TryRLock(); free {
		return ""
	}
	return strings.TrimSpace(string(holder))
}
