package history

import (
	"bytes"
	"errors"
	"hash/adler32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/flate"
)

// store reads objects. go-git loads every pack's whole index before its first read, and is slow on
// the many small objects of a walk. So the plain cases are read here, and go-git has the last word
// on any other: a borrowed object, one that gc has just moved, or damage.
type store struct {
	dir     string
	packs   []*pack
	general *reader

	mu   sync.Mutex
	idle []*cursor
}

var errNotPlain = errors.New("not a plain object")

func openStore(gitDir string) *store {
	s := &store{dir: filepath.Join(gitDir, "objects"), general: &reader{store: newStorage(gitDir)}}
	entries, _ := os.ReadDir(filepath.Join(gitDir, packDir))
	for _, e := range entries {
		if stem, ok := strings.CutSuffix(e.Name(), ".idx"); ok {
			if p, err := openPack(filepath.Join(gitDir, packDir, stem)); err == nil {
				s.packs = append(s.packs, p)
			}
		}
	}
	for _, p := range s.packs {
		runtime.AddCleanup(s, (*pack).close, p)
	}
	return s
}

// load returns an object's bytes, which must not be changed. It is safe for concurrent use.
func (s *store) load(kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	c := s.cursor()
	defer c.release()
	return c.load(kind, hash)
}

// cursor is one goroutine's way into a store.
type cursor struct {
	*store
	source   bytes.Reader
	inflater io.Reader
	bases    map[place]looseObject // what deltas were lately built on
	loose    looseObject           // the last one read: a file is asked for its size and then for its bytes
	held     int                   // bytes in bases
}

func (s *store) cursor() *cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.idle) - 1; n >= 0 {
		c := s.idle[n]
		s.idle = s.idle[:n]
		return c
	}
	c := &cursor{store: s, bases: map[place]looseObject{}}
	c.inflater = flate.NewReader(&c.source)
	return c
}

func (c *cursor) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, c)
}

func (c *cursor) load(kind plumbing.ObjectType, hash plumbing.Hash) ([]byte, error) {
	if o, err := c.plain(hash); err == nil && o.kind == kind {
		return o.data, nil
	}
	return c.general.read(kind, hash)
}

func (c *cursor) plain(hash plumbing.Hash) (looseObject, error) {
	for _, p := range c.packs {
		if offset, ok := p.find(hash); ok {
			return c.unpack(place{p, offset}, 0)
		}
	}
	if hash == c.loose.hash {
		return c.loose, nil
	}
	name := hash.String()
	deflated, err := os.ReadFile(c.dir + "/" + name[:2] + "/" + name[2:])
	if err != nil {
		return looseObject{}, err
	}
	data, err := c.inflate(deflated, 2*len(deflated))
	header, data, _ := bytes.Cut(data, []byte{0})
	kindName, size, _ := strings.Cut(string(header), " ")
	kind, unknown := plumbing.ParseObjectType(kindName)
	if err != nil || unknown != nil || size != strconv.Itoa(len(data)) {
		return looseObject{}, errNotPlain
	}
	c.loose = looseObject{kind, hash, data}
	return c.loose, nil
}

// inflate reads the zlib stream at the start of data, which is likely to yield size bytes.
func (c *cursor) inflate(data []byte, size int) ([]byte, error) {
	const header, trailer = 2, 4
	if len(data) < header {
		return nil, errNotPlain
	}
	c.source.Reset(data[header:])
	if err := c.inflater.(flate.Resetter).Reset(&c.source, nil); err != nil {
		return nil, err
	}
	out := make([]byte, 0, min(size, maxFileSize)+1)
	for {
		n, err := c.inflater.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		out = slices.Grow(out, 1)
	}
	if sum := data[len(data)-c.source.Len():]; len(sum) < trailer || be.Uint32(sum) != adler32.Checksum(out) {
		return nil, errNotPlain
	}
	return out, nil
}
