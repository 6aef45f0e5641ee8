package history

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sys/unix"

	"anvil/internal/failure"
)

const (
	maxFileSize     = 64 << 20
	maxSnapshotSize = 1 << 30
)

// capture reads from the work tree. It opens each name relative to its open
// folder and without following links, so a link swapped in meanwhile leads nowhere.
type capture struct {
	room int64 // bytes left under maxSnapshotSize
}

// named captures the path rest below dir, which is the open folder at parent.
func (c *capture) named(dir *os.File, parent, rest string) (*node, error) {
	base, rest, deeper := strings.Cut(rest, "/")
	name := join(parent, base)
	n := &node{}
	fd, err := openEntry(dir, base, name, &n.stat)
	if errors.Is(err, fs.ErrNotExist) {
		return &node{}, nil
	} else if err != nil {
		return nil, err
	}
	if n.stat.Mode&unix.S_IFMT == unix.S_IFREG {
		defer unix.Close(fd)
		if deeper {
			return &node{}, nil
		}
		return n, c.file(fd, name, n)
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	if deeper {
		return c.named(folder, name, rest)
	}
	return n, c.folder(folder, name, n)
}

// openEntry opens a plain file or a folder, and refuses anything else unopened.
func openEntry(dir *os.File, base, name string, stat *unix.Stat_t) (int, error) {
	at := int(dir.Fd())
	if err := uninterrupted(func() error { return unix.Fstatat(at, base, stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return 0, unreadable(name, err)
	}
	if err := cmp.Or(checkName(base, name), checkKind(name, stat)); err != nil {
		return 0, err
	}
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = unix.Openat(at, base, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return 0, unreadable(name, err)
	}
	// An atomic write may have replaced the file since it was looked at.
	if err = unix.Fstat(fd, stat); err == nil {
		err = checkKind(name, stat)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

func (c *capture) file(fd int, name string, n *node) error {
	if n.stat.Size > maxFileSize {
		return failure.Input("cannot commit %q: it is larger than %d MiB", name, maxFileSize>>20).
			Hint("minimise it, or move it out of the workspace")
	}
	if c.room -= n.stat.Size; c.room < 0 {
		return failure.Input("cannot commit more than %d GiB at once (reached at %q)", maxSnapshotSize>>30, name).
			Hint("move large files out of the workspace, or commit fewer targets at a time")
	}
	data := make([]byte, n.stat.Size)
	for got := 0; got < len(data); {
		var count int
		if err := uninterrupted(func() (err error) { count, err = unix.Read(fd, data[got:]); return err }); err != nil {
			return unreadable(name, err)
		}
		if count == 0 {
			return failure.Blocked("%q changed while it was being read", name).Hint("commit again once it is written")
		}
		got += count
	}
	n.object = newObject(plumbing.BlobObject, data)
	n.mode = filemode.Regular
	if n.stat.Mode&unix.S_IXUSR != 0 {
		n.mode = filemode.Executable
	}
	return nil
}

func (c *capture) folder(dir *os.File, name string, n *node) error {
	names, err := dir.Readdirnames(0)
	if err != nil {
		return unreadable(name, err)
	}
	n.children = make(map[string]*node, len(names))
	entries := make([]object.TreeEntry, 0, len(names))
	for _, base := range names {
		if isDropping(base) {
			continue
		}
		child, err := c.named(dir, name, base)
		if err != nil {
			return err
		}
		if child.mode != filemode.Empty {
			n.children[base] = child
			entries = append(entries, child.entry(base))
		}
	}
	if len(entries) > 0 {
		n.mode, n.object = filemode.Dir, newTreeObject(entries)
	}
	return nil
}

// isDropping knows what editors, file browsers and atomic writes leave behind.
// Ignore rules are not consulted: a person's may well match a reproducer.
func isDropping(base string) bool {
	return base == ".DS_Store" || strings.HasSuffix(base, ".swp") || strings.HasSuffix(base, "~") ||
		strings.HasPrefix(base, ".#") || strings.HasPrefix(base, ".tmp-")
}

func checkKind(name string, stat *unix.Stat_t) error {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFDIR:
		return nil
	case unix.S_IFLNK:
		return failure.Input("cannot commit %q: it is a symbolic link", name).
			Hint("replace it with a copy of what it points to, or remove it")
	}
	return failure.Input("cannot commit %q: it is a pipe, socket or device", name).Hint("remove it")
}

// reserved matches .git and .gitmodules as any file system may spell them.
// `git fsck` rejects a tree with the first, and judges the content of the second.
var reserved = regexp.MustCompile(`(?i)(^|\\)(\.git|git~1|\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*($|[:\\])`)

func checkName(base, name string) error {
	if !utf8.ValidString(base) {
		return failure.Input("cannot commit %q: its name is not UTF-8", name).Hint("rename it")
	}
	visible := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, base)
	if strings.ContainsAny(visible, "gG") && reserved.MatchString(visible) {
		return failure.Input("cannot commit %q: git keeps that name for itself", name).
			Hint("rename it, or move it out of the workspace")
	}
	return nil
}

func unreadable(name string, err error) error {
	return failure.Blocked("cannot read %q: %w", name, err)
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
