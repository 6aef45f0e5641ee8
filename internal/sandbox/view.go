package sandbox

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/failure"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

// systemFiles are the globs of what compilers and build tools need from the host.
var systemFiles = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/ld-musl-*.path",
	"/etc/debian_version", "/etc/*-release", "/etc/clang",
}

// view is the part of the host that every sandbox sees, all of it read-only.
type view struct {
	args   []string // for bubblewrap
	path   string   // PATH
	covers []string // empty folders laid over private ones, sealed after the command's mounts
	layers []layer  // in mount order
}

// layer is a host folder, with links resolved, that a mount shows or covers.
type layer struct {
	dir   string
	shown bool
}

func newView(o Options) (*view, error) {
	v := &view{}
	private := privateDirs(o.Hide)
	for _, pattern := range systemFiles {
		names, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, name := range names {
			host, err := filepath.EvalSymlinks(name)
			switch {
			case err != nil: // a dangling link
			case host != name && v.shows(host):
				v.args = append(v.args, "--symlink", host, name)
			default:
				v.bind(host, name, private)
			}
		}
	}
	var path []string
	for _, dir := range o.ReadOnly {
		if !filepath.IsAbs(dir) || strings.Contains(dir, ":") {
			return nil, failure.Input("read-only sandbox folder %q must be an absolute path with no colon", dir)
		}
		host, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return nil, failure.Input("read-only sandbox folder: %w", err).Hint("correct or remove it in anvil's config")
		}
		if slices.Contains(private, host) || slices.Contains([]string{"/", "/etc", "/proc", "/dev", "/run", "/tmp"}, host) {
			return nil, failure.Input("read-only sandbox folder %s would show private files to untrusted code", dir).
				Hint("name only the toolchain's own folder")
		}
		v.bind(host, filepath.Clean(dir), private)
		path = append(path, filepath.Join(dir, "bin"))
	}
	v.path = strings.Join(append(path, systemPath), ":")
	return v, nil
}

// bind shows host at the given place, and covers the private folders beneath it.
func (v *view) bind(host, at string, private []string) {
	v.args = append(v.args, "--ro-bind", host, at)
	v.layers = append(v.layers, layer{host, true})
	for _, dir := range private {
		if rel, ok := below(host, dir); ok && rel != "." && v.shows(dir) {
			cover := filepath.Join(at, rel)
			v.args = append(v.args, "--tmpfs", cover)
			v.covers = append(v.covers, cover)
			v.layers = append(v.layers, layer{dir, false})
		}
	}
}

// shows reports whether the file that a host path leads to can be seen inside.
func (v *view) shows(name string) bool {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return false
	}
	for _, l := range slices.Backward(v.layers) {
		if _, ok := below(l.dir, name); ok {
			return l.shown
		}
	}
	return false
}

// privateDirs resolves the folders that must stay out of sight, outermost first.
func privateDirs(more []string) []string {
	dirs := append([]string{os.Getenv("HOME")}, more...)
	if u, err := user.Current(); err == nil {
		dirs = append(dirs, u.HomeDir)
	}
	if config, err := os.UserConfigDir(); err == nil {
		dirs = append(dirs, filepath.Join(config, "anvil"))
	}
	var found []string
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		dir, err := filepath.Abs(dir)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		// Service accounts have homes such as /bin, which hold nothing of theirs.
		if err == nil && !slices.Contains(filepath.SplitList(systemPath), dir) {
			found = append(found, dir)
		}
	}
	slices.Sort(found)
	return found
}

// below returns name relative to dir, if it is dir or lies inside it.
func below(dir, name string) (string, bool) {
	rel, err := filepath.Rel(dir, name)
	return rel, err == nil && filepath.IsLocal(rel)
}
