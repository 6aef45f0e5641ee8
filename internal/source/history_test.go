package source

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"anvil/internal/failure"
)

func historyOf(t *testing.T, location, rev string) *History {
	s := newStore(t)
	tree, _ := pin(t, s, location, rev)
	h, err := s.History(t.Context(), location, tree.Pin)
	ok(t, err)
	return h
}

func TestHistory(t *testing.T) {
	t.Setenv("GIT_COMMITTER_DATE", "2021-02-03T04:05:06+01:00")
	body := strings.Repeat("a line\n", 20)
	dir := newRepo(t, layout{"old.c": body})
	first := git(t, dir, "rev-parse", "HEAD")
	git(t, dir, "tag", "v1.9")
	git(t, dir, "tag", "key", "HEAD:old.c")
	git(t, dir, "checkout", "-b", "side")
	side := commit(t, dir, "side", layout{"side.c": "side\n"})
	git(t, dir, "checkout", "main")
	git(t, dir, "mv", "old.c", "new name.c")
	moved := commit(t, dir, "moved", layout{"new name.c": body + "more\n"})
	git(t, dir, "tag", "-a", "-m", "release", "v1.10")
	git(t, dir, "merge", "-m", "merge", "side")
	merge := git(t, dir, "rev-parse", "HEAD")
	git(t, dir, "tag", "v2.0-rc1")
	parked := cloneOf(t, dir)
	git(t, parked, "checkout", first)

	for _, location := range []string{parked, "file://" + dir} {
		h := historyOf(t, location, first)
		for word, want := range map[string]string{"head": merge, "release": moved, "v1.9": first} {
			got, err := h.Resolve(word)
			ok(t, err)
			same(t, got, want)
		}
		c, err := h.Commit("head")
		ok(t, err)
		same(t, c, Commit{merge, "merge", time.Date(2021, 2, 3, 3, 5, 6, 0, time.UTC), []string{moved, side}})
		subjects := func(commits []Commit, err error) (all []string) {
			ok(t, err)
			for _, c := range commits {
				all = append(all, c.Subject)
			}
			return all
		}
		same(t, subjects(h.FirstParents("head")), []string{"first", "moved", "merge"})
		same(t, subjects(h.Between(moved, merge)), []string{"side", "merge"})
		same(t, subjects(h.Between(merge, first)), nil)
		for pair, want := range map[[2]string]bool{{first, merge}: true, {side, side}: true, {side, moved}: false} {
			got, err := h.IsAncestor(pair[0], pair[1])
			ok(t, err)
			same(t, got, want)
		}
		_, err = h.IsAncestor("nope", merge)
		fails(t, err, failure.BadInput, "nope")
		for pair, want := range map[[2]string]string{{}: "v1.9 v1.10 v2.0-rc1", {first, side}: "v1.9 v1.10", {moved, ""}: "v1.10 v2.0-rc1"} {
			tags, err := h.Tags(pair[0], pair[1])
			ok(t, err)
			same(t, strings.Join(tags, " "), want)
		}
		for rev, want := range map[string]string{merge: "side.c", first: "old.c"} {
			diff, err := h.Diff(rev)
			ok(t, err)
			same(t, gitHeader.FindAllString(string(diff), -1), []string{"diff --git a/" + want + " b/"})
		}
		renames, err := h.Renames(first, merge)
		ok(t, err)
		same(t, renames, map[string]string{"old.c": "new name.c"})
	}

	shallow := historyOf(t, cloneOf(t, "file://"+dir, "--depth=1", "--no-tags"), "")
	same(t, shallow.Shallow, true)
	_, err := shallow.Diff("HEAD")
	fails(t, err, failure.CouldNotRun, "shallow")
	_, err = shallow.Resolve("release")
	fails(t, err, failure.BadInput, "no release")
}

func TestHistoryFetchesAURL(t *testing.T) {
	s, dir := newStore(t), newRepo(t, sample)
	tree, _ := pin(t, s, "file://"+dir, "")
	newer := commit(t, dir, "newer", nil)
	for _, want := range []string{tree.Pin.Rev, newer} {
		s.Offline = want != newer
		h, err := s.History(t.Context(), "file://"+dir, tree.Pin)
		ok(t, err)
		got, err := h.Resolve("head")
		ok(t, err)
		same(t, got, want)
	}
	_, err := s.History(t.Context(), dir+"/src", tree.Pin)
	fails(t, err, failure.CouldNotRun, "not a git repository")
	_, err = s.History(t.Context(), dir, Pin{Kind: KindFolder})
	fails(t, err, failure.BadInput, "no history")
}

func TestVersionOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for ordered, want := range map[string]string{
		"v1.2 v1.2.1 1.9.0 v1.10.0-beta2 v1.10.0-rc2 v1.10.0-rc10 v1.10.0 v2.0b1 wip": "v1.10.0",
		"Lib_1_0_2 Lib_1_1_1 Lib_1_1_1a Lib_1_1_1w lib-3.0.0-alpha1":                  "Lib_1_1_1w",
		"lib2-1.9 lib2-1.10 corpus-2024-01-31":                                        "lib2-1.10",
		"2023.12 2024.1 nightly-2024.2":                                               "2024.1",
		"release-2023-01-02 release-2023-10-01":                                       "release-2023-10-01",
		"r9 r10 r11-pre":                                                              "r10",
		"V_9_1_P1 V_9_2_P1":                                                           "V_9_2_P1",
		"v1.0-rc1 bug123 latest":                                                      "",
	} {
		tags := strings.Fields(ordered)
		shuffled := slices.Clone(tags)
		random.Shuffle(len(tags), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		sortTags(shuffled)
		same(t, shuffled, tags)
		got, _ := latestRelease(tags)
		same(t, got, want)
	}
}
