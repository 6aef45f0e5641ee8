package cli

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"anvil/internal/agent/agenttest"
	"anvil/internal/anviltest"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func TestSixteenWorkersInOneCheckout(t *testing.T) {
	const workers, each = 16, 25
	targets := map[string]map[string]string{}
	for i := range workers {
		targets[fmt.Sprintf("t%02d", i)] = script
	}
	n := newNight(t, nil, targets)
	var all sync.WaitGroup
	for name := range targets {
		all.Go(func() {
			for range each {
				for _, args := range [][]string{{"finding", "add", name, "--title", "A claim"}, {"commit", name}} {
					if out, err := n.command(args...).CombinedOutput(); err != nil {
						t.Errorf("%v: %v\n%s", args, err, out)
						return
					}
				}
			}
		})
	}
	all.Wait()
	commits := strings.Split(anviltest.Git(t, n.dir, "log", "--format=tformat:@", "--name-only"), "@")
	if len(commits) != 2+workers*each {
		t.Errorf("%d commits, want %d", len(commits)-2, workers*each)
	}
	for _, files := range commits[1 : len(commits)-1] {
		if owners := slices.Compact(regexp.MustCompile(`/t\d\d`).FindAllString(files, -1)); len(owners) != 1 || strings.Count(files, "data/findings/") != 1 {
			t.Fatalf("a mixed commit:%s", files)
		}
	}
	if out := anviltest.Git(t, n.dir, "fsck", "--strict"); out != "" {
		t.Error(out)
	}
	n.committedAndSound()
}

// Each run is killed a random moment after one of its first requests. A write is acknowledged
// once the model has been told of it.
func TestKillsLoseNothingAcknowledged(t *testing.T) {
	const lanes, kills = 4, 50
	for lane := range lanes {
		t.Run(fmt.Sprint(lane), func(t *testing.T) {
			t.Parallel()
			killRuns(t, rand.New(rand.NewPCG(uint64(lane), 1)), kills)
		})
	}
}

func killRuns(t *testing.T, random *rand.Rand, kills int) {
	var mu sync.Mutex
	filed, recorded, repeated := map[string]bool{}, map[string]bool{}, 0
	var countdown atomic.Int64
	reached := make(chan struct{}, 1)
	jobName, findingID := regexp.MustCompile(`Your job: (.*)`), regexp.MustCompile(`Filed (app-[0-9a-f]{8})`)
	work := jobs(justLeave, func(r agenttest.Request) []agenttest.Reply {
		mu.Lock()
		defer mu.Unlock()
		job, id := jobName.FindStringSubmatch(r.Prompt)[1], ""
		if len(r.Results) == 0 && recorded[job] {
			repeated++
		}
		for _, result := range r.Results {
			if m := findingID.FindStringSubmatch(result.Text); m != nil {
				id, filed[m[1]] = m[1], true
			}
			recorded[job] = recorded[job] || strings.HasPrefix(result.Text, "Recorded")
		}
		return []agenttest.Reply{use("propose_finding", args{"title": fmt.Sprint("Claim ", r.Number)}), use("drop_finding", args{"id": id, "reason": "No."}), notApt, handOff}
	})
	files := map[string]string{}
	for i := range 60 {
		files[fmt.Sprintf("part%d/app.py", i)] = strings.Repeat(fmt.Sprintf("x = %d\n", i), 400)
	}
	n := newNight(t, func(r agenttest.Request) agenttest.Reply {
		if countdown.Add(-1) == 0 {
			reached <- struct{}{}
		}
		return work(r)
	}, map[string]map[string]string{"app": files})
	for i := range kills {
		// Some runs get a budget of one job, so that kills also land in the closing and the commit.
		cmd := n.command("run", "app", "--agent", "anthropic", "--budget", []string{"100", "0.02"}[i%2])
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = &output, &output
		countdown.Store(1 + random.Int64N(4))
		anviltest.Must(t, cmd.Start())
		ended := make(chan struct{})
		go func() { _ = cmd.Wait(); close(ended) }()
		// The model is asked only after the run has recovered and its audit has held.
		select {
		case <-reached:
			time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
			_ = cmd.Process.Kill()
		case <-ended:
			t.Fatalf("after %d kills, the next run did not get to work:\n%s", i, &output)
		}
		<-ended
	}
	countdown.Store(-1)
	n.run(0, "app", "--agent", "anthropic", "--module", n.dossier("app").Target.Value.Modules[0].Name)
	n.anvil(0, "commit", "app")
	n.committedAndSound()
	anviltest.Git(t, n.dir, "fsck", "--strict")
	d := n.dossier("app")
	for _, f := range workspace.Values(d.Findings) {
		delete(filed, f.ID)
	}
	for _, a := range n.attempts("app") {
		delete(recorded, a.Technique+" on "+a.Module)
	}
	lost := len(filed)
	for _, acknowledged := range recorded {
		lost += map[bool]int{true: 1}[acknowledged]
	}
	open := slices.ContainsFunc(workspace.Values(d.Sessions), func(s record.Session) bool { return s.Outcome == record.Running })
	charged := slices.ContainsFunc(workspace.Values(d.Sessions), func(s record.Session) bool { return s.Spend.Estimated && s.Spend.USD >= 1 })
	if lost > 0 || repeated > 0 || open || !charged || len(d.Findings) < kills/4 {
		t.Errorf("%d writes lost, %d finished jobs repeated, a session left open: %v, a killed job charged in full: %v, %d findings", lost, repeated, open, charged, len(d.Findings))
	}
}
