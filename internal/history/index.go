package history

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"

	gitbinary "github.com/go-git/go-git/v5/utils/binary"

	"anvil/internal/failure"
)

// The layout of git's index. go-git's codec is not used, because it loses the
// assume-unchanged bit; here an entry that is not ours keeps its very bytes.
const (
	indexHeaderSize = 12
	modeOffset      = 24
	hashOffset      = 40
	flagsOffset     = 60
	entrySize       = 62 // up to the extended flags, or else the name

	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	flagStage           = 0x3000
	flagNameLength      = 0x0fff
	flagSkipWorktree    = 0x4000 // among the extended flags
)

var be = binary.BigEndian

type index struct {
	version     uint32
	entries     []indexEntry // by name, then stage
	resolveUndo []byte       // the whole REUC extension
}

type indexEntry struct {
	name string
	head []byte // all that comes before the name
}

func (e indexEntry) flags() uint16 { return be.Uint16(e.head[flagsOffset:]) }

func (e indexEntry) skipsWorktree() bool {
	return len(e.head) > entrySize && be.Uint16(e.head[entrySize:])&flagSkipWorktree != 0
}

func damagedIndex(why string) error {
	return failure.Blocked("cannot read git's index: %s", why).
		Hint("remove the index file and run `git reset`; only what was staged is lost")
}

func decodeIndex(data []byte) (*index, error) {
	if len(data) < indexHeaderSize+sha1.Size || string(data[:4]) != "DIRC" {
		return nil, damagedIndex("it has no header")
	}
	body, sum := data[:len(data)-sha1.Size], [sha1.Size]byte(data[len(data)-sha1.Size:])
	if sum != [sha1.Size]byte{} && sum != sha1.Sum(body) { // index.skipHash leaves zeros
		return nil, damagedIndex("its checksum is wrong")
	}
	x := &index{version: be.Uint32(body[4:])}
	if x.version < 2 || x.version > 4 {
		return nil, failure.Blocked("git's index has version %d, which anvil cannot handle", x.version).
			Hint("run `git update-index --index-version 4`")
	}
	count, rest := be.Uint32(body[8:]), body[indexHeaderSize:]
	x.entries = make([]indexEntry, 0, min(int(count), len(rest)/entrySize))
	var e indexEntry
	for range count {
		var ok bool
		if e, rest, ok = x.decodeEntry(rest, e.name); !ok {
			return nil, damagedIndex("an entry is cut short")
		}
		x.entries = append(x.entries, e)
	}
	return x, x.decodeExtensions(rest)
}

func (x *index) decodeEntry(data []byte, previous string) (e indexEntry, rest []byte, ok bool) {
	if len(data) < entrySize+2 {
		return e, nil, false
	}
	size := entrySize
	if be.Uint16(data[flagsOffset:])&flagExtended != 0 {
		size += 2
	}
	e.head, rest = data[:size], data[size:]
	var shared string
	if x.version == 4 { // a name is the one before, less some bytes, plus some
		r := bytes.NewReader(rest)
		drop, err := gitbinary.ReadVariableWidthInt(r)
		if err != nil || drop < 0 || drop > int64(len(previous)) {
			return e, nil, false
		}
		shared, rest = previous[:len(previous)-int(drop)], rest[len(rest)-r.Len():]
	}
	length := bytes.IndexByte(rest, 0)
	end := length + x.terminator(size+length)
	if length < 0 || end > len(rest) {
		return e, nil, false
	}
	e.name = shared + string(rest[:length])
	return e, rest[end:], true
}

// terminator counts the zero bytes that end an entry of this size.
func (x *index) terminator(size int) int {
	if x.version == 4 {
		return 1
	}
	return 8 - size%8
}

// decodeExtensions keeps the record of resolved conflicts. The other optional ones
// (TREE, UNTR, FSMN, EOIE, IEOT) are caches that our change would falsify; git remakes them.
func (x *index) decodeExtensions(data []byte) error {
	for len(data) > 0 {
		if len(data) < 8 || int64(be.Uint32(data[4:])) > int64(len(data)-8) {
			return damagedIndex("an extension is cut short")
		}
		end := 8 + int(be.Uint32(data[4:]))
		switch name := string(data[:4]); {
		case name == "REUC":
			x.resolveUndo = data[:end]
		case name == "link":
			return failure.Blocked("git's index is split, which anvil cannot handle").
				Hint("run `git config core.splitIndex false && git update-index --no-split-index`")
		case name == "sdir":
			return failure.Blocked("git's index is sparse, which anvil cannot handle").
				Hint("run `git sparse-checkout reapply --no-sparse-index`")
		case name[0] < 'A' || name[0] > 'Z':
			return failure.Blocked("git's index needs the extension %q, which anvil cannot handle", name)
		}
		data = data[end:]
	}
	return nil
}

func (x *index) encode() []byte {
	size := indexHeaderSize + len(x.resolveUndo) + sha1.Size
	for _, e := range x.entries {
		size += len(e.head) + len(e.name) + 8
	}
	out := bytes.NewBuffer(make([]byte, 0, size))
	out.Write(be.AppendUint32(be.AppendUint32([]byte("DIRC"), x.version), uint32(len(x.entries))))
	var zeros [8]byte
	var previous string
	for _, e := range x.entries {
		out.Write(e.head)
		shared := 0
		if x.version == 4 {
			for shared < min(len(previous), len(e.name)) && previous[shared] == e.name[shared] {
				shared++
			}
			_ = gitbinary.WriteVariableWidthInt(out, int64(len(previous)-shared)) // a buffer never fails
		}
		out.WriteString(e.name[shared:])
		out.Write(zeros[:x.terminator(len(e.head)+len(e.name))])
		previous = e.name
	}
	out.Write(x.resolveUndo)
	sum := sha1.Sum(out.Bytes())
	return append(out.Bytes(), sum[:]...)
}
