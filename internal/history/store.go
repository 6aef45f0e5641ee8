package history

import (
	"bytes"
	"compress/flate"
	"errors"
	"hash/adler32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// store reads the tens of thousands of small objects on a walk. go-git takes several times as long
// as git for that, so the plain cases are read here, and go-git has the last word on any other:
// a borrowed object, one that gc has just moved, or damage.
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
	return s
}

func (s *store) close() {
	for _, p := range s.packs {
		p.close()
	}
	s.packs = nil
	_ = s.general.store.Close()
}

// cursor is one goroutine's way into a store.
type cursor struct {
	*store
	source   bytes.Reader
	inflater io.Reader
	bases    map[place]looseObject // what deltas were lately built on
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

// load returns an object's bytes, which must not be changed.
func (c *cursor) load(kind plumbing.ObjectType, hash plumbing.Hash) (data []byte, err error) {
	if o, err := c.plain(hash); err == nil && o.kind == kind {
		return o.data, nil
	}
	err = c.general.read(kind, hash, func(o plumbing.EncodedObject) (err error) {
		data, err = contents(o)
		return err
	})
	return data, err
}

func (c *cursor) plain(hash plumbing.Hash) (looseObject, error) {
	for _, p := range c.packs {
		if offset, ok := p.find(hash); ok {
			return c.unpack(place{p, offset}, 0)
		}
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
	return looseObject{kind: kind, data: data}, nil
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
