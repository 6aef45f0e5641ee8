package workspace

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Stamp is what the file system says of some files and folders, taken without reading them. It
// holds each inode and change time, so an edit that keeps a file's size and mtime still moves it.
type Stamp struct {
	Sum [sha256.Size]byte

	newest int64 // the latest change time
	opaque bool  // a symlink or an error hides something that the sum should cover
}

type stamper struct {
	Stamp
	sum     hash.Hash
	entry   []byte
	listing [8 << 10]byte
}

// StampOf stamps the named paths in dir, with all below them. A missing one is stamped as missing.
func StampOf(dir string, names ...string) Stamp {
	s := &stamper{sum: sha256.New()}
	for _, name := range names {
		s.visit(unix.AT_FDCWD, filepath.Join(dir, name))
	}
	s.sum.Sum(s.Sum[:0])
	return s.Stamp
}

func (s *stamper) visit(dir int, name string) {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		s.opaque = s.opaque || !errors.Is(err, unix.ENOENT)
		return
	}
	s.entry = append(append(s.entry[:0], name...), 0)
	for _, n := range [...]int64{int64(st.Ino), int64(st.Mode), st.Size, st.Mtim.Nano(), st.Ctim.Nano()} {
		s.entry = binary.LittleEndian.AppendUint64(s.entry, uint64(n))
	}
	s.sum.Write(s.entry)
	s.newest = max(s.newest, st.Ctim.Nano())
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		s.opaque = true
	case unix.S_IFDIR:
		if s.descend(dir, name) != nil {
			s.opaque = true
		}
	}
}

func (s *stamper) descend(parent int, name string) error {
	dir, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	for {
		n, err := unix.ReadDirent(dir, s.listing[:])
		if err != nil || n == 0 {
			return err
		}
		_, _, names := unix.ParseDirent(s.listing[:n], -1, nil)
		for _, name := range names {
			s.visit(dir, name)
		}
	}
}
