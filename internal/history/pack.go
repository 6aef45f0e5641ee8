package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// pack is a pack file and its index of version 2, both mapped into memory. git never changes either in place.
type pack struct {
	index, data []byte
	count       int
}

const (
	packIndexMagic = "\xfftOc\x00\x00\x00\x02"
	packNames      = len(packIndexMagic) + 256*4 // after the counts by first byte
	hashSize       = len(plumbing.ZeroHash)

	deepestDelta = 4096 // git's own limit
	mostHeld     = 16 << 20
)

func mapFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
}

func openPack(stem string) (p *pack, err error) {
	p = &pack{}
	if p.index, err = mapFile(stem + ".idx"); err != nil {
		return nil, err
	}
	if p.data, err = mapFile(stem + ".pack"); err == nil && len(p.index) >= packNames && bytes.HasPrefix(p.index, []byte(packIndexMagic)) {
		if p.count = int(be.Uint32(p.index[packNames-4:])); len(p.index) >= packNames+p.count*(hashSize+8) {
			return p, nil
		}
	}
	p.close()
	return nil, errNotPlain
}

func (p *pack) close() {
	_, _ = unix.Munmap(p.index), unix.Munmap(p.data)
}

func (p *pack) find(hash plumbing.Hash) (offset int, ok bool) {
	upTo := func(first int) int { return min(int(be.Uint32(p.index[len(packIndexMagic)+4*first:])), p.count) }
	from := 0
	if hash[0] > 0 {
		from = upTo(int(hash[0]) - 1)
	}
	end := upTo(int(hash[0]))
	if end <= from {
		return 0, false
	}
	// Names are spread evenly, so the next bytes say nearly where to look: a binary search would miss the cache more often.
	order := func(i int) int { return bytes.Compare(p.index[packNames+i*hashSize:][:hashSize], hash[:]) }
	i := from + (end-from)*int(be.Uint16(hash[1:]))>>16
	for i > from && order(i) > 0 {
		i--
	}
	for i < end-1 && order(i) < 0 {
		i++
	}
	if order(i) != 0 {
		return 0, false
	}
	// An offset past 2 GiB is kept elsewhere, and left to go-git.
	small := be.Uint32(p.index[packNames+p.count*(hashSize+4)+i*4:])
	return int(small), small < 1<<31
}

// place is where an object lies.
type place struct {
	pack   *pack
	offset int
}

func (c *cursor) unpack(at place, depth int) (o looseObject, err error) {
	if known, ok := c.bases[at]; ok {
		return known, nil
	}
	if at.offset <= 0 || at.offset >= len(at.pack.data) || depth > deepestDelta {
		return o, errNotPlain
	}
	// The header is a varint whose first byte also holds the kind.
	rest := at.pack.data[at.offset:]
	header, n := binary.Uvarint(rest)
	size := header>>7<<4 | header&0xf
	if o.kind = plumbing.ObjectType(header >> 4 & 7); n <= 0 || size > maxFileSize {
		return o, errNotPlain
	}
	base, rest := at.base(o.kind, rest[n:])
	if o.data, err = c.inflate(rest, int(size)); err != nil || len(o.data) != int(size) {
		return o, errNotPlain
	}
	if o.kind.IsDelta() {
		from, err := c.unpack(base, depth+1)
		if err != nil {
			return o, err
		}
		if o.data, err = patch(from.data, o.data); err != nil {
			return o, err
		}
		o.kind = from.kind
	}
	if o.kind != plumbing.CommitObject || depth > 0 {
		if c.held += len(o.data); c.held > mostHeld {
			clear(c.bases)
			c.held = 0
		}
		c.bases[at] = o
	}
	return o, nil
}

// base reads where a delta's base lies, and returns the bytes that follow.
func (at place) base(kind plumbing.ObjectType, data []byte) (base place, rest []byte) {
	switch {
	case kind == plumbing.REFDeltaObject && len(data) >= hashSize:
		offset, _ := at.pack.find(plumbing.Hash(data))
		return place{at.pack, offset}, data[hashSize:]
	case kind == plumbing.OFSDeltaObject:
		back := -1
		for i, b := range data[:min(len(data), 8)] {
			if back = (back+1)<<7 | int(b&0x7f); b < 0x80 {
				return place{at.pack, at.offset - back}, data[i+1:]
			}
		}
	}
	return place{at.pack, 0}, data
}

// patch applies a delta: two sizes, then orders to copy from the base or to insert.
func patch(base, delta []byte) ([]byte, error) {
	from, n := binary.Uvarint(delta)
	size, m := binary.Uvarint(delta[max(n, 0):])
	if n <= 0 || m <= 0 || from != uint64(len(base)) || size > maxFileSize {
		return nil, errNotPlain
	}
	out := make([]byte, 0, size)
	for delta = delta[n+m:]; len(delta) > 0 && len(out) < int(size); {
		order, rest := delta[0], delta[1:]
		if order < 0x80 {
			if int(order) > len(rest) {
				return nil, errNotPlain
			}
			out, delta = append(out, rest[:order]...), rest[order:]
			continue
		}
		// Each low bit says that one more byte follows: four of the offset, then three of the length.
		var span uint64
		for bit := range 7 {
			if order&(1<<bit) != 0 && len(rest) > 0 {
				span, rest = span|uint64(rest[0])<<(8*bit), rest[1:]
			}
		}
		start, length := span&(1<<32-1), cmp.Or(span>>32, 1<<16)
		if start+length > uint64(len(base)) {
			return nil, errNotPlain
		}
		out, delta = append(out, base[start:start+length]...), rest
	}
	if len(out) != int(size) || len(delta) > 0 {
		return nil, errNotPlain
	}
	return out, nil
}
