package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestCaptureKeepsHeadAndTail(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		limit := 1 + random.IntN(60)
		c := capture{limit: int64(limit)}
		var all []byte
		for range random.IntN(8) {
			chunk := fmt.Append(nil, random.Uint64()>>random.IntN(64))
			all = append(all, chunk...)
			_, _ = c.Write(chunk)
		}
		want := all
		if lost := len(all) - limit; lost > 0 {
			want = fmt.Appendf(nil, "%s\n[%d bytes left out]\n%s", all[:limit-limit/2], lost, all[len(all)-limit/2:])
		}
		if got := c.bytes(); !bytes.Equal(got, want) {
			t.Fatalf("limit %d: got %q, want %q", limit, got, want)
		}
	}
}

func TestRemedyNamesTheSetting(t *testing.T) {
	const refused = "bwrap: No permissions to create new namespace"
	for _, c := range []struct{ file, holds, said, want string }{
		{"proc/sys/user/max_user_namespaces", "0\n", refused, "max_user_namespaces=15000"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", refused, "unprivileged_userns_clone=1"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "bwrap: loopback: Failed RTM_NEWADDR", "AppArmor"},
		{".dockerenv", "", "bwrap: Can't mount proc on /newroot/proc", "container forbids"},
		{".dockerenv", "", "bwrap: Can't chdir to /a", "check the path"},
		{".dockerenv", "", "bwrap: Unknown option --perms", "0.6 or later"},
	} {
		if got := remedy(fstest.MapFS{c.file: {Data: []byte(c.holds)}}, c.said); !strings.Contains(got, c.want) {
			t.Errorf("%s, %s: got %q", c.file, c.said, got)
		}
	}
}

func TestReadFile(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.WriteFile(dir+"/four", []byte("1234"), 0o644), os.WriteFile(dir+"/five", []byte("12345"), 0o644),
		os.WriteFile(outside+"/key", []byte("k"), 0o644), os.Symlink(outside, dir+"/out"),
		os.Symlink("four", dir+"/in"), syscall.Mkfifo(dir+"/fifo", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	for name, max := range map[string]int64{"four": 4, "in": math.MaxInt64} {
		if got, err := ReadFile(dir, name, max); err != nil || string(got) != "1234" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"five": "over the limit", "out/key": "escapes", "../x": "escapes", "fifo": "regular", ".": "regular"} {
		if _, err := ReadFile(dir, name, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if _, err := ReadFile(dir, "missing", 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing: got %v", err)
	}
}

func TestRemoveAll(t *testing.T) {
	dir, outside := t.TempDir()+"/tree", t.TempDir()+"/kept"
	if err := errors.Join(
		os.MkdirAll(dir+"/a/b/c", 0o755), os.Mkdir(outside, 0o500), os.Symlink(outside, dir+"/a/link"),
		os.Chmod(dir+"/a/b", 0), os.Chmod(dir+"/a", 0o500), os.Chmod(dir, 0),
		RemoveAll(dir), RemoveAll(dir),
	); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the tree is still there: %v", err)
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("a link was followed: %v, %v", info, err)
	}
}
