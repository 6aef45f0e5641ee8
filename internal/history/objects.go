package history

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/klauspost/compress/zlib"

	"anvil/internal/failure"
)

func newStorage(gitDir string) *filesystem.Storage {
	// Alternates name their folders by absolute path.
	options := filesystem.Options{AlternatesFS: osfs.New("/")}
	return filesystem.NewStorageWithOptions(packView{osfs.New(gitDir)}, cache.NewObjectLRUDefault(), options)
}

// A running `git gc` moves objects into new packs and removes empty folders, so a
// step that meets it is tried again.
const gcAttempts = 4

// reader reads objects through go-git. Its lock is for go-git's storage, which has none.
type reader struct {
	mu    sync.Mutex
	store *filesystem.Storage
}

func (r *reader) read(kind plumbing.ObjectType, hash plumbing.Hash) (data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range gcAttempts {
		var o plumbing.EncodedObject
		if o, err = r.store.EncodedObject(kind, hash); err == nil {
			if data, err = contents(o); err == nil {
				return data, nil
			}
		}
		r.store.Reindex()
	}
	// Not wrapped: a missing object must not read as fs.ErrNotExist, a missing file.
	return nil, failure.Blocked("cannot read git's %s %s: %s", kind, hash, err.Error()).Hint(fsckHint)
}

func contents(o plumbing.EncodedObject) ([]byte, error) {
	r, err := o.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// looseObject is an object in memory, hashed and ready to be stored.
type looseObject struct {
	kind plumbing.ObjectType
	hash plumbing.Hash
	data []byte
}

func newObject(kind plumbing.ObjectType, data []byte) looseObject {
	return looseObject{kind, plumbing.ComputeHash(kind, data), data}
}

func newTreeObject(entries []object.TreeEntry) looseObject {
	sort.Sort(object.TreeEntrySorter(entries))
	var data []byte
	for _, e := range entries {
		data = strconv.AppendUint(data, uint64(e.Mode), 8)
		data = append(append(data, ' '), e.Name...)
		data = append(append(data, 0), e.Hash[:]...)
	}
	return newObject(plumbing.TreeObject, data)
}

func (r *Repo) objectPath(hash plumbing.Hash) string {
	hex := hash.String()
	return filepath.Join(r.common, "objects", hex[:2], hex[2:])
}

// objectDirs lists the folders to sync so that the objects' names last.
func (r *Repo) objectDirs(objects []looseObject) []string {
	dirs := []string{filepath.Join(r.common, "objects")}
	for _, o := range objects {
		dirs = append(dirs, filepath.Dir(r.objectPath(o.hash)))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// store syncs an object before it names it, which go-git's own writer does not.
func (r *Repo) store(o looseObject) error {
	path := r.objectPath(o.hash)
	// A fresh time keeps gc from pruning it. An empty file is what a power cut leaves of git's own writes.
	if info, err := os.Stat(path); err == nil && info.Size() > 0 && os.Chtimes(path, time.Time{}, time.Now()) == nil {
		return nil
	}
	temp := filepath.Join(filepath.Dir(path), "tmp_obj_"+rand.Text()) // gc clears this prefix
	var f *os.File
	err := inFolder(temp, func() (err error) {
		f, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
		return err
	})
	if err != nil {
		return err
	}
	if err = cmp.Or(o.deflate(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

func (o looseObject) deflate(to io.Writer) error {
	buffered := bufio.NewWriter(to)
	w, err := zlib.NewWriterLevel(buffered, zlib.BestSpeed) // as git stores loose objects
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "%s %d\x00", o.kind, len(o.data)); err != nil {
		return err
	}
	if _, err := w.Write(o.data); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// inFolder runs create, making path's folder first if it turns out to be missing.
func inFolder(path string, create func() error) error {
	err := create()
	for attempt := 0; attempt < gcAttempts && errors.Is(err, fs.ErrNotExist); attempt++ {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = create()
		}
	}
	return err
}
