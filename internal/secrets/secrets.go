// Package secrets keeps credentials that lie in a target's source away from models and records.
package secrets

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/detect"

	"anvil/internal/source"
)

// Masked stands where a secret was.
const Masked = "[secret masked by anvil]"

// shortest is the length under which masking every occurrence would garble more than it hides.
const shortest = 8

// The detector's online validation is off, as it is by default.
var detector = sync.OnceValue(func() *detect.Detector {
	d, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		panic(err) // its rules are embedded
	}
	d.IgnoreGitleaksAllow = true // a comment in the source must not switch masking off
	return d
})

// Masker masks secrets, and remembers them so as to know them again without their context.
// The zero value is ready, and safe for concurrent use.
type Masker struct {
	mu    sync.Mutex
	known map[string]bool
	files sync.Map // the masked text of each file read, or nil if it holds no secret, by hash
}

// Text masks what looks like a secret in text, and any secret seen before. Line numbers do not move.
func (m *Masker) Text(text string) string {
	found := detector().DetectString(text)
	m.mu.Lock()
	for _, f := range found {
		// A key block is also remembered line by line, since it may be shown in pieces.
		for part := range strings.SplitSeq(strings.ReplaceAll(f.Secret, `\n`, "\n"), "\n") {
			if part = strings.Trim(part, " \t\r\"'\\+,"); len(part) >= shortest && !strings.HasPrefix(part, "-----") {
				if m.known == nil {
					m.known = map[string]bool{}
				}
				m.known[part] = true
			}
		}
	}
	m.mu.Unlock()
	return m.Known(text)
}

// Known masks only the secrets seen before. It is quick, and for text that was made from masked text.
func (m *Masker) Known(text string) string {
	m.mu.Lock()
	known := slices.SortedFunc(maps.Keys(m.known), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	m.mu.Unlock()
	for _, secret := range known {
		text = strings.ReplaceAll(text, secret, Masked)
	}
	return text
}

// File returns a pinned file with its secrets masked, and whether it had any.
func (m *Masker) File(tree *source.Tree, f source.File) (text []byte, masked bool, err error) {
	if text, err = tree.ReadFile(f.Path); err != nil {
		return nil, false, err
	}
	stored, ok := m.files.Load(f.Hash)
	if !ok {
		var changed []byte
		if clean := []byte(m.Text(string(text))); !bytes.Equal(clean, text) {
			changed = clean
		}
		stored, _ = m.files.LoadOrStore(f.Hash, changed)
	}
	if changed := stored.([]byte); changed != nil {
		return changed, true, nil
	}
	return text, false, nil
}

// Clean reports whether a file has been read before, and held no secret.
func (m *Masker) Clean(f source.File) bool {
	stored, ok := m.files.Load(f.Hash)
	return ok && stored.([]byte) == nil
}
