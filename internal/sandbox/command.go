package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
)

const (
	homeDir = "/run/home"

	// Linux takes 128 KiB in one argument, and 2 MiB in all with the usual stack size.
	maxArg    = 128<<10 - 1
	maxArgs   = 2<<20 - 16<<10
	maxMounts = 2500 // bubblewrap takes 9,000 arguments, three to a mount
)

var envEntry = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)

func (c Command) check() error {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return failure.Input("no command to run in the sandbox")
	}
	total := 0
	for _, word := range slices.Concat(c.Args, c.Env, []string{c.Dir}) {
		if strings.Contains(word, "\x00") {
			return failure.Input("%.60q holds a NUL byte, which no command can be given", word)
		}
		total += len(word) + 9 // its NUL and its pointer
		if len(word) > maxArg || total > maxArgs {
			return failure.Blocked("the command line of %.60s is too long: Linux takes 128 KiB an argument and 2 MiB in all", c.Args[0])
		}
	}
	if !filepath.IsAbs(c.dir()) {
		return failure.Input("working folder %q in the sandbox must be an absolute path", c.Dir)
	}
	for _, entry := range c.Env {
		if !envEntry.MatchString(entry) {
			return failure.Input("environment entry %q is not NAME=VALUE", entry)
		}
	}
	if len(c.Mounts) > maxMounts {
		return failure.Blocked("%d mounts are more than the sandbox's %d", len(c.Mounts), maxMounts)
	}
	for i, m := range c.Mounts {
		if err := m.check(c.Mounts[:i]); err != nil {
			return err
		}
	}
	return c.Limits.check()
}

func (m Mount) check(earlier []Mount) error {
	if !filepath.IsAbs(m.At) || filepath.Clean(m.At) == "/" || strings.Contains(m.At, "\x00") {
		return failure.Input("mount point %q must be an absolute path below /", m.At)
	}
	if _, err := os.Stat(m.Host); err != nil {
		return failure.Blocked("cannot mount %s in the sandbox: %w", m.At, err)
	}
	// bubblewrap makes mount points while the host is still in reach, so it must
	// not be led along a link that untrusted code left in an outer mount.
	for _, outer := range earlier {
		rel, inside := below(outer.At, m.At)
		for ; inside && rel != "."; rel = filepath.Dir(rel) {
			if _, err := os.Readlink(filepath.Join(outer.Host, rel)); err == nil {
				return failure.Blocked("cannot mount %s in the sandbox: %s is a symbolic link", m.At, filepath.Join(outer.At, rel))
			}
		}
	}
	return nil
}

// candidates lists the files that a program's name may mean, in order.
func candidates(name, path string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	var files []string
	for _, dir := range filepath.SplitList(path) {
		files = append(files, filepath.Join(dir, name))
	}
	return files
}

// initScript is process 1 of the sandbox. On descriptor 3 it says whether the program is
// there, then waits for the word to go. By then the kernel has orders to kill it when anvil
// dies, and anvil has set its limits; if anvil died sooner, the word never comes. Descriptor
// 4 is the command's stderr, kept apart from what bubblewrap and this shell have to say.
// When the script ends, the kernel kills whatever is left.
const initScript = `answer=%c
for file in %s; do
	if [ -f "$file" ] && [ -x "$file" ]; then answer=%c; break; fi
done
printf $answer >&3
read -r answer <&3 || exit
exec 3>&-
(export %s; exec %s 2>&4 4>&-)
exit $?
`

const (
	answerReady   = 'r'
	answerMissing = 'm'
)

// script carries the arguments too, since bubblewrap would refuse a long list.
func (c Command) script(path string) string {
	env := append([]string{"PATH=" + path, "HOME=" + homeDir, "TMPDIR=/tmp", "LANG=C.UTF-8", "TZ=UTC"}, c.Env...)
	for _, entry := range c.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	return fmt.Sprintf(initScript, answerMissing, quote(candidates(c.Args[0], path)), answerReady, quote(env), quote(c.Args))
}

func (c Command) dir() string { return cmp.Or(c.Dir, "/tmp") }

// quote always uses single quotes, inside which a shell changes no byte. Quoting only
// where it seems needed would let a word that starts with # begin a comment.
func quote(words []string) string {
	var b strings.Builder
	for _, word := range words {
		b.WriteString(" '" + strings.ReplaceAll(word, "'", `'\''`) + "'")
	}
	return b.String()
}
