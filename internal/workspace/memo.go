package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Memo keeps, in the cache, what one kind of work made of each target's records, for as long as
// they, the catalogue and this program stay as they are. A nil Memo keeps nothing.
type Memo struct {
	root, dir string
	shared    Stamp
	program   Stamp
	// A file that changed at or after this time could change again within the same tick of the
	// file system's clock, and keep its stamp. Nothing that depends on such a file is kept.
	settled int64
}

// coarsestClock is the longest tick of any file system in use.
const coarsestClock = 2 * time.Second

// Memo must be called before anything is read that its entries depend on. It returns nil if
// the cache cannot be written.
func (w *Workspace) Memo(kind string) *Memo {
	m := &Memo{root: w.Root, dir: w.Cache("memo", kind)}
	program, err := os.Executable()
	if err != nil || os.MkdirAll(m.dir, 0o777) != nil {
		return nil
	}
	var cache, records unix.Stat_t
	if errors.Join(unix.Utimes(m.dir, nil), unix.Stat(m.dir, &cache), unix.Stat(filepath.Join(w.Root, "data"), &records)) != nil {
		return nil
	}
	if m.settled = cache.Ctim.Nano(); cache.Dev != records.Dev {
		m.settled -= int64(coarsestClock)
	}
	if program, err = filepath.EvalSymlinks(program); err != nil {
		return nil
	}
	m.program, m.shared = StampOf("", program), StampOf(w.Root, "data/patterns", "data/techniques", "methodology")
	return m
}

// Slot is one target's entry in a memo. The zero Slot is always empty.
type Slot struct {
	file string
	key  []byte
}

// Slot must be called before the target's records are read. Inputs spells out whatever else the work depends on.
func (m *Memo) Slot(target, inputs string) Slot {
	if m == nil {
		return Slot{}
	}
	own := StampOf(m.root, OwnedPaths(target)...)
	if own.opaque || m.shared.opaque || max(own.newest, m.shared.newest) >= m.settled {
		return Slot{}
	}
	key := sha256.Sum256(fmt.Append(nil, m.program.Sum, m.shared.Sum, own.Sum, inputs))
	return Slot{filepath.Join(m.dir, target), key[:]}
}

// An entry is its key, a gob, and a CRC of both.

// Get fills in what was put under the same key, and reports whether it did.
func (s Slot) Get(into any) bool {
	entry, err := os.ReadFile(s.file)
	end := len(entry) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(entry[:end]) != binary.BigEndian.Uint32(entry[end:]) {
		return false
	}
	value, ok := bytes.CutPrefix(entry[:end], s.key)
	return ok && gob.NewDecoder(bytes.NewReader(value)).Decode(into) == nil
}

// Put keeps a value if it can. An entry that is lost, or torn by another writer, costs only time.
func (s Slot) Put(value any) {
	entry := bytes.NewBuffer(bytes.Clone(s.key))
	if s.file != "" && gob.NewEncoder(entry).Encode(value) == nil {
		_ = os.WriteFile(s.file, binary.BigEndian.AppendUint32(entry.Bytes(), crc32.ChecksumIEEE(entry.Bytes())), 0o666)
	}
}
