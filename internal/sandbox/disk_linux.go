package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	entryCost     = 4 << 10 // the least a file counts for, so that empty ones are not free
	glanceEntries = 200
	maxDepth      = 256
)

// disk measures what a run has written to its writable mounts. Walking a large corpus is
// dear, so a full walk waits until the file systems have filled by enough to have passed
// the limit. In between, a glance at part of the tree each second catches growth that
// another program hides by freeing space just as fast.
type disk struct {
	began   time.Time
	mounts  []*os.File
	devices map[uint64]*os.File // one mount from each file system

	atStart, low int64 // space used on the devices: at first, and at least since the last full walk
	written      int64 // as of the last full walk
	glanced      time.Time
	glances      int
}

func newDisk(began time.Time) *disk {
	return &disk{began: began, glanced: began, devices: map[uint64]*os.File{}}
}

func (d *disk) add(host string) error {
	f, err := os.OpenFile(host, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	d.mounts = append(d.mounts, f)
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return err
	}
	if d.devices[st.Dev] == nil {
		d.devices[st.Dev] = f
		d.atStart += spaceUsed(f)
		d.low = d.atStart
	}
	return nil
}

func (d *disk) over(ctx context.Context, limit int64, procs tree) bool {
	var used int64
	for _, f := range d.devices {
		used += spaceUsed(f)
	}
	d.low = min(d.low, used)
	full := used-d.low > max(limit-d.written, limit/16)
	if !full && time.Since(d.glanced) < time.Second {
		return limit < 0
	}
	d.glanced = time.Now()
	d.glances++

	// Every second glance goes twice as far, every fourth four times as far, and so on.
	w := walk{ctx: ctx, since: d.began, budget: glanceEntries * (d.glances & -d.glances), seen: map[[2]uint64]bool{}}
	if full {
		w.budget = math.MaxInt
	}
	procs.openFiles(func(st *unix.Stat_t) {
		if st.Nlink == 0 && d.devices[st.Dev] != nil {
			w.count(st) // deleted, but still taking space
		}
	})
	for _, m := range d.mounts {
		w.visit(m, "", 0)
	}
	if w.blind {
		w.bytes = max(w.bytes, used-d.atStart)
	}
	if full && ctx.Err() == nil {
		d.written, d.low = w.bytes, used
	}
	return w.bytes > limit
}

// spaceUsed is what the file system that holds f has in use, by anyone.
func spaceUsed(f *os.File) int64 {
	var st unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &st) != nil {
		return 0
	}
	return max(int64(st.Blocks-st.Bfree)*st.Bsize, 0) + int64(st.Files-st.Ffree)*entryCost
}

// walk sums the files made or changed since the run began, so it needs no walk beforehand.
// It goes by the change time, which no program can set back.
type walk struct {
	ctx    context.Context
	since  time.Time
	budget int // entries left to visit
	seen   map[[2]uint64]bool
	bytes  int64
	blind  bool // some folder could not be looked into
}

func (w *walk) count(st *unix.Stat_t) {
	id := [2]uint64{st.Dev, st.Ino}
	if time.Unix(st.Ctim.Unix()).After(w.since) && !w.seen[id] {
		w.seen[id] = true
		w.bytes += max(st.Blocks*512, entryCost)
	}
}

// visit counts the entry name of parent, or parent itself if name is empty, and all below it.
func (w *walk) visit(parent *os.File, name string, depth int) {
	w.budget--
	var st unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH); err != nil {
		w.missed(err)
		return
	}
	w.count(&st)
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	if depth == maxDepth {
		w.blind = true
		return
	}
	if name == "" {
		name = "."
	}
	dir, err := openAt(parent, name, unix.O_DIRECTORY)
	if err != nil {
		w.missed(err)
		return
	}
	defer dir.Close()
	for w.budget > 0 && w.ctx.Err() == nil {
		names, err := dir.Readdirnames(min(w.budget, 64))
		for _, name := range names {
			w.visit(dir, name, depth+1)
		}
		if err != nil {
			w.missed(err)
			return
		}
	}
}

func (w *walk) missed(err error) {
	if !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		w.blind = true
	}
}
