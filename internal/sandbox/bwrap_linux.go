package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

const initFile = "/run/init"

// scratchDirs are private to a run and live in memory.
var scratchDirs = []string{"/tmp", "/dev/shm", homeDir}

// options lists bubblewrap's arguments. data hands it some bytes and returns their descriptor.
func (s *Sandbox) options(c Command, data func(string) string) ([]string, error) {
	args := []string{
		"--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox",
		"--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1",
		"--proc", "/proc", "--dev", "/dev",
		"--perms", "0755", "--dir", "/etc",
		"--file", data("sandbox:x:1000:1000::" + homeDir + ":/bin/sh\n"), "/etc/passwd",
		"--file", data("sandbox:x:1000:\n"), "/etc/group",
		"--file", data("127.0.0.1 localhost sandbox\n::1 localhost\n"), "/etc/hosts",
		"--file", data(c.script(s.view.path)), initFile,
	}
	if s.canDisableUserns {
		args = append(args, "--disable-userns")
	}
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	if filter != nil {
		args = append(args, "--seccomp", data(string(filter)))
	}
	for _, name := range kernelSettings() {
		args = append(args, "--ro-bind", name, name)
	}
	if _, err := os.Stat("/proc/keys"); err == nil {
		args = append(args, "--ro-bind", "/dev/null", "/proc/keys") // it names the user's keys
	}
	for _, dir := range scratchDirs {
		if s.canSize {
			args = append(args, "--size", strconv.FormatInt(justOver(min(c.Limits.Disk, c.Limits.Memory)), 10))
		}
		args = append(args, "--tmpfs", dir)
	}
	args = append(args, s.view.args...)
	for _, m := range c.Mounts {
		host, err := filepath.Abs(m.Host)
		if err != nil {
			return nil, err
		}
		bind := "--ro-bind"
		if m.Writable {
			bind = "--bind"
		}
		args = append(args, bind, host, filepath.Clean(m.At))
	}
	for _, dir := range slices.Concat(s.view.covers, []string{"/dev", "/"}) {
		if !c.mountsOver(dir) {
			args = append(args, "--remount-ro", dir)
		}
	}
	return append(args, "--chdir", c.dir()), nil
}

// mountsOver reports whether one of the command's mounts has replaced dir.
func (c Command) mountsOver(dir string) bool {
	return slices.ContainsFunc(c.Mounts, func(m Mount) bool {
		_, ok := below(m.At, dir)
		return ok
	})
}

// justOver is where the kernel refuses more bytes: far enough past the limit for the
// watch to see that it was passed, so that a refused write never reads as a verdict.
func justOver(limit int64) int64 { return min(limit, 1<<60) + 64<<10 }

// kernelSettings lists what root could change under /proc with no capability, just as
// the files' owner. bubblewrap leaves most of it writable, /proc/sys included.
var kernelSettings = sync.OnceValue(func() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	names := []string{"/proc/sys"}
	others, _ := filepath.Glob("/proc/[a-z]*") // the pattern is well formed
	for _, name := range others {
		info, err := os.Lstat(name)
		if err == nil && name != "/proc/sys" && (info.IsDir() || info.Mode().IsRegular() && info.Mode()&0o200 != 0) {
			names = append(names, name)
		}
	}
	return names
})
