package toolchain

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"anvil/internal/sandbox"
	"anvil/internal/source"
)

// cacheVersion changes whenever an older cached build must not be used.
const cacheVersion = 1

// keyOf names a cache entry after all that it depends on.
func keyOf(parts ...any) string {
	text, err := json.Marshal(parts)
	if err != nil {
		panic(err)
	}
	return source.HashOf(text)[:24]
}

// cached returns the value stored at path, or makes and stores it. One process makes it while
// others wait. A stored value that is damaged, or that sound rejects, is made again.
func cached[T any](ctx context.Context, path string, sound func(T) bool, build func() (T, error)) (value T, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return value, err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return value, err
	}
	defer lock.Close()
	if text, err := os.ReadFile(path); err == nil {
		sum, body, _ := strings.Cut(string(text), "\n")
		var stored T
		if sum == source.HashOf([]byte(body)) && json.Unmarshal([]byte(body), &stored) == nil && (sound == nil || sound(stored)) {
			return stored, nil
		}
	}
	_ = os.Remove(path)
	if value, err = build(); err != nil {
		return value, err
	}
	body, err := json.Marshal(value)
	if err != nil {
		return value, err
	}
	return value, os.WriteFile(path, fmt.Appendf(nil, "%s\n%s", source.HashOf(body), body), 0o600)
}

func fileHash(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// memo makes each value once in a process. A failure is kept too, so that a broken build is not
// tried again for every finding; one that came from a cancelled context is not.
type memo[T any] struct{ values sync.Map }

func (m *memo[T]) get(key string, build func() (T, error)) (T, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(build))
	value, err := once.(func() (T, error))()
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		m.values.Delete(key)
	}
	return value, err
}

// scratch is one process's temporary folder. Its lock tells later processes that it is in use.
type scratch struct {
	dir  string
	lock *flock.Flock
}

func newScratch(parent string) (*scratch, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	gate := flock.New(parent + ".lock")
	if err := gate.Lock(); err != nil {
		return nil, err
	}
	defer gate.Close()
	others, _ := os.ReadDir(parent)
	for _, other := range others {
		dir := filepath.Join(parent, other.Name())
		left := &scratch{dir, flock.New(filepath.Join(dir, "lock"))}
		if abandoned, _ := left.lock.TryLock(); abandoned {
			_ = left.close()
		}
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	s := &scratch{dir, flock.New(filepath.Join(dir, "lock"))}
	return s, s.lock.Lock()
}

func (s *scratch) close() error { return errors.Join(sandbox.RemoveAll(s.dir), s.lock.Close()) }

// programVersion tells one anvil from another, for cached values whose shape is anvil's own.
var programVersion = sync.OnceValue(func() string {
	self, _ := os.Executable()
	if info, err := os.Stat(self); err == nil {
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	return ""
})
