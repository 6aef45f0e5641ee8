package review_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"anvil/internal/anviltest"
)

// cost is the time on the clock, and on the processors.
type cost [2]time.Duration

func (d desk) timed(stdin []byte, command ...string) (cost, string) {
	d.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdin = d.Root, bytes.NewReader(stdin)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "XDG_CONFIG_HOME=" + filepath.Dir(d.Config.Dir),
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.Fatalf("%v: %v\n%s", command, err, out)
	}
	return cost{time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, string(out)
}

func program(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "anvil")
	if out, err := exec.Command("go", "build", "-o", path, "anvil/cmd/anvil").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return path
}

// against takes turns, and reports the medians, which a busy machine disturbs least.
func against(b *testing.B, anvil, git func() cost) {
	var ours, theirs []cost
	for b.Loop() {
		ours, theirs = append(ours, anvil()), append(theirs, git())
	}
	median := func(all []cost, kind int) float64 {
		slices.SortFunc(all, func(a, b cost) int { return int(a[kind] - b[kind]) })
		return float64(all[len(all)/2][kind])
	}
	b.ReportMetric(median(ours, 0), "ns/op")
	b.ReportMetric(median(ours, 0)/median(theirs, 0), "x-git")
	b.ReportMetric(median(ours, 1)/1e6, "cpu-ms")
	b.ReportMetric(median(ours, 1)/median(theirs, 1), "x-git-cpu")
}

func candidate(target, id string, round int) string {
	return front("format: 1", "id: "+id, "target: "+target, fmt.Sprint("title: an over-read in parser ", round), "status: candidate", "evidence: unverified",
		"severity: medium", "cause: "+strings.Repeat("the length is not checked ", 6), "call_path: [open, parse, read_value]") + strings.Repeat("\nNotes on the fault.", 20) + "\n"
}

// longHistory adds commits that each file a finding and a session. One in a hundred also edits claim.
func (d desk) longHistory(commits, targets int) {
	random := rand.New(rand.NewPCG(1, 2))
	var stream bytes.Buffer
	put := func(name, content string) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	for i := range commits {
		target := "t" + strings.TrimPrefix(fmt.Sprint(i%targets), "0")
		id := fmt.Sprintf("%s-%08x", target, random.Uint32())
		message := fmt.Sprintf("%s: record 1 new finding\n\n%s candidate, unverified: an over-read\n  filed by builtin\n", target, id)
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Pat <pat@example.com> %d +0000\ndata %d\n%s", 1900000000+i, len(message), message)
		if i == 0 {
			stream.WriteString("from refs/heads/main^0\n")
			put("data/targets/t.md", "")
		}
		put("data/findings/"+target+"/"+id+".md", candidate(target, id, i))
		put("data/findings/"+target+"/"+id+"/input", id)
		put(fmt.Sprintf("data/sessions/%s/%06d.md", target, i), id)
		if i%100 == 0 {
			put(claimPath, candidate("t", claim, i))
		}
	}
	d.timed(stream.Bytes(), "git", "fast-import", "--quiet")
	d.git("checkout", "-q", "HEAD", "--", "data/findings/t", "data/targets")
}

// BenchmarkLog compares whole commands on 10,000 commits, as fast-import packs them and as gc
// would, with no cache of anvil's, and then with it.
func BenchmarkLog(b *testing.B) {
	anvil := program(b)
	for _, targets := range []int{100, 10} {
		d := newDesk(b)
		d.longHistory(10000, targets)
		for _, layout := range []string{"imported", "repacked", "cached"} {
			if layout == "repacked" {
				d.git("repack", "-adfq")
			}
			b.Run(fmt.Sprintf("targets=%d/%s", targets, layout), func(b *testing.B) {
				versions := func(marker string, command ...string) func() cost {
					return func() cost {
						took, out := desk{b, d.Workspace}.timed(nil, command...)
						same(b, "versions told", strings.Count(out, marker), 100)
						return took
					}
				}
				ours := versions("\n  title: ", anvil, "log", claim)
				against(b, func() cost {
					if layout != "cached" {
						anviltest.Must(b, os.RemoveAll(d.Cache()))
					}
					return ours()
				}, versions("\n+title: ", "git", "log", "-p", "--", claimPath))
			})
		}
	}
}

// BenchmarkCommit compares whole commands that commit one new finding, in a workspace of 10,000 files
// and in a new one. Only anvil audits, and only anvil syncs to disk.
func BenchmarkCommit(b *testing.B) {
	anvil := program(b)
	for _, size := range []struct{ own, others int }{{10, 0}, {10, 10000}, {100, 10000}} {
		b.Run(fmt.Sprintf("findings=%d/other-files=%d", size.own, size.others), func(b *testing.B) {
			round := 0
			file := func(d desk) {
				round++
				id := fmt.Sprintf("t-%08x", round)
				d.write("data/findings/t/"+id+".md", candidate("t", id, round))
				d.write("data/findings/t/"+id+"/input", id)
			}
			ours, theirs := newDesk(b), newDesk(b)
			for _, d := range []desk{ours, theirs} {
				anviltest.Target(b, d.Workspace, "t", "../../data/practice/kvconf")
				for range size.own {
					file(d)
				}
				for i := range size.others {
					d.write(fmt.Sprintf("data/findings/other%d/f%d/%d", i%100, i/500, i), fmt.Sprint(i))
				}
				time.Sleep(time.Second) // or git would not trust the files' times, and read them all again
				d.commitAll("Seed")
			}
			against(b, func() cost {
				file(ours)
				took, _ := ours.timed(nil, anvil, "commit", "t")
				return took
			}, func() cost {
				file(theirs)
				add, _ := theirs.timed(nil, "git", "add", "--", "data/targets/t.md", "data/findings/t")
				commit, _ := theirs.timed(nil, "git", "-c", "gc.auto=0", "commit", "-qm", "Record", "--", "data/targets/t.md", "data/findings/t")
				return cost{add[0] + commit[0], add[1] + commit[1]}
			})
		})
	}
}
