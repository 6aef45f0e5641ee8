package review

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"anvil/internal/workspace"
)

// storiesFile changes its name whenever stories, or the way they are told, change.
const storiesFile = "findings-1.gob"

// Histories returns every finding's committed events by id, oldest first, from one walk of git.
// The result is cached, and when HEAD has only moved forward just the new commits are read.
func Histories(ctx context.Context, w *workspace.Workspace) (map[string][]Event, error) {
	log, err := w.Repo.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	file := w.Cache("history", storiesFile)
	s := loadStories(file)
	if s.Head == log.Head() {
		return s.Events, nil
	}
	revisions, resumed, err := log.Walk(ctx, "data", []string{"findings"}, s.Head)
	if err != nil {
		return nil, err
	}
	if !resumed {
		s = newStories()
	}
	if err := s.extend(ctx, log, revisions); err != nil {
		return nil, err
	}
	// A shallow clone can gain history while HEAD stays where it is.
	if !log.Shallow() {
		_ = s.save(file) // a cache that cannot be written costs time and nothing else
	}
	return s.Events, nil
}

// loadStories starts afresh if the cache is missing or damaged.
func loadStories(file string) *stories {
	s := newStories()
	data, _ := os.ReadFile(file)
	if len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return s
	}
	if err := gob.NewDecoder(bytes.NewReader(data[sha256.Size:])).Decode(s); err != nil {
		return newStories()
	}
	return s
}

func (s *stories) save(file string) error {
	out := bytes.NewBuffer(make([]byte, sha256.Size))
	if err := gob.NewEncoder(out).Encode(s); err != nil {
		return err
	}
	sum := sha256.Sum256(out.Bytes()[sha256.Size:])
	copy(out.Bytes(), sum[:])
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(file, out.Bytes(), 0o600)
}
