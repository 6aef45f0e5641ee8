package sandbox

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// tree reads the sandbox's own /proc, which lists every process in it, however
// detached from its parent. Processes come and go, so a failed read counts as nothing.
type tree struct{ proc *os.File }

// memory is in bytes. Pages of files on disk are left out: the kernel can drop those.
type memory struct{ private, shared int64 }

// with adds the scratch folders, whose mapped pages are among the shared ones already.
func (m memory) with(scratch int64) int64 { return m.private + max(m.shared, scratch) }

// pids leaves out process 1, which is anvil's.
func (t tree) pids() []string {
	return slices.DeleteFunc(t.list("."), func(name string) bool { return name == "1" || name[0] > '9' })
}

// usage counts threads and sums memory. Only an exact sum, which makes the kernel walk
// the page tables, divides a page among the processes that share it.
func (t tree) usage(pids []string, exact bool) (tasks int64, sum memory) {
	for _, pid := range pids {
		status := t.read(pid + "/status")
		tasks += field(status, "Threads")
		if !bytes.Contains(status, []byte("\nRssAnon:")) {
			// The main thread has ended, and only the others still show the memory.
			if threads := t.list(pid + "/task"); len(threads) > 1 {
				pid += "/task/" + threads[len(threads)-1]
				status = t.read(pid + "/status")
			}
		}
		private, shared := field(status, "RssAnon")+field(status, "VmSwap"), field(status, "RssShmem")
		if exact {
			if maps := t.read(pid + "/smaps_rollup"); bytes.Contains(maps, []byte("\nPss_Anon:")) {
				private, shared = field(maps, "Pss_Anon")+field(maps, "SwapPss"), field(maps, "Pss_Shmem")
			} else if field(t.read(pid+"/status"), "RssAnon") == 0 {
				continue // it ended between the two reads
			}
		}
		sum.private += (private + field(status, "VmPTE")) << 10
		sum.shared += shared << 10
	}
	return tasks, sum
}

// openFiles visits every file that a process holds open.
func (t tree) openFiles(visit func(*unix.Stat_t)) {
	for _, pid := range t.pids() {
		for _, fd := range t.list(pid + "/fd") {
			var st unix.Stat_t
			if unix.Fstatat(int(t.proc.Fd()), pid+"/fd/"+fd, &st, 0) == nil {
				visit(&st)
			}
		}
	}
}

func (t tree) list(dir string) []string {
	f, err := openAt(t.proc, dir, unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	return names
}

func (t tree) read(name string) []byte {
	f, err := openAt(t.proc, name, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(f)
	return data
}

// field returns the number after "key:" at the start of a line, or 0.
func field(text []byte, key string) int64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+key+":"))
	for word := range bytes.FieldsSeq(rest) {
		n, _ := strconv.ParseInt(string(word), 10, 64)
		return n
	}
	return 0
}

func openAt(dir *os.File, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
