package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"

	"anvil/internal/failure"
)

func TestLimitsStopARun(t *testing.T) {
	memory, disk, processes := Limits{Memory: 48 << 20}, Limits{Disk: 4 << 20}, Limits{Processes: 10}
	const eightFiles = "for i in 1 2 3 4 5 6 7 8; do head -c 1M /dev/zero >$i; done"
	for _, c := range []struct {
		name, script string
		limits       Limits
		want         string
	}{
		{"hang", "trap '' TERM; sleep 30", Limits{Time: 100 * time.Millisecond}, "time limit of 100ms"},
		{"hog", "/guest hog 64", memory, "memory limit of 48 MiB"},
		{"shared hog", "/guest shared-hog 64", memory, "memory limit"},
		{"orphans that add up", "/guest orphan-hogs 20", memory, "memory limit"},
		{"hog whose main thread ended", "/guest headless-hog 64", memory, "memory limit"},
		{"memory in files", "head -c 30M /dev/zero >/tmp/a; head -c 30M /dev/zero >/dev/shm/a", memory, "memory limit"},
		{"forks", "/guest forks 60", processes, "processes limit of 10"},
		{"threads", "/guest threads 60", processes, "processes limit"},
		{"flood", "head -c 50M /dev/zero; sleep 30", Limits{Output: 1000}, "output limit of 1000 bytes"},
		{"two streams that add up", "printf 123456; printf 123456 >&2", Limits{Output: 10}, "output limit"},
		{"one huge file", "head -c 64M /dev/zero >a || true", disk, "disk limit of 4 MiB"},
		{"one sparse file", "truncate -s 1G a", disk, "disk limit"},
		{"files, then exit", eightFiles, disk, "disk limit"},
		{"files, then hang", eightFiles + "; sleep 30", disk, "disk limit"},
		{"backdated files", eightFiles + "; touch -d 2001-01-01 *", disk, "disk limit"},
		{"empty files", "seq 3000 | xargs touch; sleep 30", disk, "disk limit"},
		{"deleted files", "/guest deleted-files 3", disk, "disk limit"},
		{"unreadable folder", "mkdir -m 300 d; cd d; " + strings.Repeat("mkdir -m 300 d; cd d; "+eightFiles+";", 6) + "sleep 30", disk, "disk limit"},
		{"full /tmp", "cd /tmp; " + eightFiles, disk, "disk limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			out := writable(t)
			r := run(t, Command{Args: sh("sleep 0.02; " + c.script), Dir: "/out", Mounts: []Mount{out}, Limits: c.limits})
			err := r.Err()
			if err == nil || !strings.Contains(err.Error(), c.want) || failure.KindOf(err) != failure.CouldNotRun || r.OK() || r.ExitCode == 0 {
				t.Errorf("exit %d, error %v, want %q\n%s", r.ExitCode, err, c.want, r.Stderr)
			}
			if info, err := os.Stat(out.Host + "/a"); err == nil && info.Size() > 5<<20 {
				t.Errorf("a file grew to %d bytes", info.Size())
			}
		})
	}
}

func TestWorkWithinTheLimitsIsLeftAlone(t *testing.T) {
	out := writable(t)
	check(os.WriteFile(out.Host+"/old", make([]byte, 8<<20), 0o644))
	for name, c := range map[string]Command{
		"forks that share pages": {Args: sh("/guest share-pages 32"), Limits: Limits{Memory: 64 << 20}},
		"files from before":      {Args: sh("cat old >/dev/null; head -c 1M old >new; ln new 1; ln new 2"), Limits: Limits{Disk: 2 << 20}},
		"exactly one process":    {Args: []string{"sleep", "0.1"}, Limits: Limits{Processes: 1}},
		"exactly the output":     {Args: sh("printf 1234567890"), Limits: Limits{Output: 10}},
		"the largest limits":     {Args: sh("sleep 0.05"), Limits: Limits{1<<63 - 1, 1<<63 - 1, 1<<63 - 1, 1<<63 - 1, 1<<31 - 1}},
	} {
		c.Dir, c.Mounts = "/out", []Mount{out}
		if r := run(t, c); !r.OK() || r.Err() != nil {
			t.Errorf("%s: exit %d, %v\n%s", name, r.ExitCode, r.Err(), r.Stderr)
		}
	}
}

func TestACrashLeavesNoCore(t *testing.T) {
	out := writable(t)
	r := run(t, Command{Args: sh("ulimit -c unlimited 2>/dev/null || true; kill -SEGV $$"), Dir: "/out", Mounts: []Mount{out}})
	if left := must(os.ReadDir(out.Host)); r.ExitCode != 139 || len(left) > 0 || len(r.Stderr) > 0 {
		t.Errorf("exit %d, left %v, stderr %q", r.ExitCode, left, r.Stderr)
	}
}
