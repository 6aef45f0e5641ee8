package review

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"os"
	"path/filepath"

	"anvil/internal/history"
	"anvil/internal/workspace"
)

// storiesDir changes its name whenever stories, or the way they are told, change.
const storiesDir = "history-1"

// Histories returns every finding's committed events by id, oldest first, from one walk of git.
// The result is cached, and when HEAD has only moved forward just the new commits are read.
func Histories(ctx context.Context, w *workspace.Workspace) (map[string][]Event, error) {
	log, err := w.Repo.OpenLog()
	if err != nil {
		return nil, err
	}
	s, err := storiesOf(ctx, log, w.Cache(storiesDir, "all"), "data", "findings")
	if err != nil {
		return nil, err
	}
	return s.Events, nil
}

// storiesOf tells of the findings at the named places in dir, going on from what the cache file holds.
func storiesOf(ctx context.Context, log *history.Log, cache, dir string, names ...string) (*stories, error) {
	s := loadStories(cache)
	if s.Head == log.Head() {
		return s, nil
	}
	revisions, resumed, err := log.Walk(ctx, dir, names, s.Head)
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
		_ = s.save(cache) // a cache that cannot be written costs time and nothing else
	}
	return s, nil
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
	// The sum shows a file that was cut short or torn by another writer.
	return os.WriteFile(file, out.Bytes(), 0o600)
}
