package evidence_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/targets"
)

func refused(t *testing.T, err error, kind failure.Kind, gist string) {
	t.Helper()
	if err == nil || failure.KindOf(err) != kind || !strings.Contains(err.Error(), gist) {
		t.Errorf("got %v, want an error of kind %v about %q", err, kind, gist)
	}
}

var unusable = failure.KindOf(failure.Input(""))

func results(r record.Receipt) string {
	var all []string
	for _, c := range r.Consumers {
		all = append(all, c.Name+" "+string(c.Result))
	}
	return strings.Join(all, ", ")
}

func TestConsumers(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), func(*record.Target) {})
	r := b.judge(t, parse(overflow))
	verdict{record.RealApplication, record.Held, "packcat shows the same fault"}.check(t, "the target's own tool, as offered", r)
	contains(t, "next", r.Next, "needs a stock program")

	set := func(c record.Consumer, source string) {
		files := map[string][]byte{}
		if source != "" {
			files["main.c"] = []byte(source)
		}
		must(t, targets.SetConsumer(t.Context(), b.WS, "pack", c, files))
	}
	set(record.Consumer{Name: "packcat", Args: []string{"--count"}}, "")
	set(record.Consumer{Name: "own-bug", Args: []string{record.InputArg}}, withMain("", readFile+"volatile uint8_t *p = data; p[size * 6] = 0; pk_parse(data, size);").source)
	r = b.judge(t, parse(overflow))
	verdict{record.PublicAPI, record.DidNotHold, "no consumer shows the fault"}.check(t, "none reaches it", r)
	equal(t, "results", results(last(r)), "packcat does-not-reach, own-bug does-not-reach")
	contains(t, "detail", last(r).Consumers[1].Detail, "a different fault")

	set(record.Consumer{Name: "own-bug"}, "int main(void) { return missing; }")
	r = b.verify(t, r.ID, "")
	verdict{record.PublicAPI, record.CouldNotRun, "does not compile"}.check(t, "one cannot be tried", r)
	equal(t, "results", results(last(r)), "packcat does-not-reach, own-bug untried")

	set(record.Consumer{Name: "viewer", Version: "2.1"}, withMain("", "uint8_t data[64]; pk_parse(data, fread(data, 1, sizeof data, stdin));").source)
	r = b.verify(t, r.ID, "")
	verdict{record.RealApplication, record.Held, "viewer shows the same fault"}.check(t, "an outside program that reads standard input", r)
	equal(t, "results", results(last(r)), "packcat does-not-reach, own-bug untried, viewer reproduces")
	contains(t, "version", last(r).Consumers[2].Version, "2.1 sha256:")
	equal(t, "audit", b.problems(t), "")
}

func TestPlatformAndSignOff(t *testing.T) {
	t.Parallel()
	b, source, bin := newBench(t), copyOf(t, "pack"), t.TempDir()
	b.add(t, "pack", source, noConsumers)
	anviltest.Write(t, bin, map[string]string{
		"exits.c":  withMain("", readFile+"return data[0] == 'N' ? 139 : 0;").source,
		"always.c": withMain("", "*(volatile int *)0 = 1;").source,
	})
	stock := func(name, signal string, args ...string) {
		cmd := exec.Command("clang", append([]string{"-w", "-O2", "-DNDEBUG", "-Iinclude", "-Isrc", "-o", filepath.Join(bin, name)}, args...)...)
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		_, err := targets.SetPlatform(b.WS, "pack", record.Platform{Program: filepath.Join(bin, name), Args: []string{record.InputArg}, Signal: signal})
		must(t, err)
	}
	tool := []string{"tools/packcat.c", "src/parse.c", "src/check.c", "src/most.c"}
	stock("exits", "segv", filepath.Join(bin, "exits.c"))
	stock("always", "segv", filepath.Join(bin, "always.c"))
	stock("other-signal", "abrt", tool...)
	stock("sanitized", "segv", append(tool, "-fsanitize=address")...)

	f := b.file(t, parse("Na"))
	_, err := evidence.SignOff(b.WS, f)
	refused(t, err, failure.SaidNo, "no receipt backs")
	refused(t, evidence.Waive(b.WS, f, record.Reproduced, "trust me"), failure.SaidNo, "no receipt backs")

	r := b.verify(t, f.ID, "")
	public.check(t, "a rung is not passed over", r)
	contains(t, "next", r.Next, "needs a consumer")
	_, err = evidence.SignOff(b.WS, f)
	refused(t, err, failure.SaidNo, "neither held nor waived: real_application_verified, platform_verified")
	refused(t, evidence.Waive(b.WS, f, record.RealApplication, " "), unusable, "needs a reason")
	refused(t, evidence.Waive(b.WS, f, record.PublicAPI, "why not"), unusable, "nothing to waive")
	refused(t, evidence.Waive(b.WS, f, record.DisclosureReady, "why not"), unusable, "not a rung that can be waived")
	must(t, evidence.Waive(b.WS, f, record.RealApplication, "nothing ships with it"))
	equal(t, "a waiver raises nothing", b.finding(t, f.ID).Evidence, record.PublicAPI)

	r = b.verify(t, f.ID, "")
	verdict{record.PublicAPI, record.CouldNotRun, "built with a sanitizer"}.check(t, "no stock program dies as pinned", r)
	equal(t, "results", results(last(r)), "exits does-not-reach, always does-not-reach, other-signal does-not-reach, sanitized untried")
	for i, gist := range []string{"exited with 139", "dies on the control input too", "died with SIGSEGV"} {
		contains(t, last(r).Consumers[i].Name, last(r).Consumers[i].Detail, gist)
	}

	b.edit(t, "pack", func(target *record.Target) { target.Platforms = nil })
	stock("packcat", "segv", tool...)
	r = b.verify(t, f.ID, "")
	verdict{record.PlatformShown, record.Held, "dies with SIGSEGV"}.check(t, "a real signal", r)
	contains(t, "next", r.Next, "anvil signoff")

	signed, err := evidence.SignOff(b.WS, b.finding(t, f.ID))
	must(t, err)
	contains(t, "what the person was shown", fmt.Sprint(signed.Parts), "waived: nothing ships with it")
	contains(t, "what the person was shown", fmt.Sprint(signed.Parts), "upstream could_not_run")
	equal(t, "signed off", b.finding(t, f.ID).Evidence, record.DisclosureReady)
	equal(t, "audit", b.problems(t), "")

	changed, err := findings.Change(t.Context(), b.WS, b.finding(t, f.ID), findings.Edit{Input: []byte("Nb")})
	must(t, err)
	equal(t, "after a new input", changed.Evidence, record.Unverified)
	equal(t, "waivers after a new input", len(b.detail(t, f.ID).Waivers), 0)
}

func TestDuplicates(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), noConsumers)
	primaryOf := func(id string) string { return b.finding(t, id).DuplicateOf }
	weak := b.judge(t, parse(overflow).against(none)).ID
	best := b.judge(t, parse(overflow+"a")).ID
	equal(t, "the better evidenced is primary, though later", primaryOf(weak), best)
	third := b.judge(t, parse(overflow+"bb")).ID
	equal(t, "among equals the first stays primary", primaryOf(third), best)
	equal(t, "the primary's status", b.finding(t, best).Status, record.Accepted)
	equal(t, "a duplicate keeps its rung", b.finding(t, third).Evidence, record.PublicAPI)

	near := b.judge(t, parse("Gaaaaaaaaaaa")).ID
	equal(t, "a near signature is not linked", primaryOf(near), "")
	equal(t, "but is suggested", fmt.Sprint(b.detail(t, near).Similar), fmt.Sprint([]string{best}))

	must(t, evidence.Split(b.WS, b.finding(t, third)))
	b.verify(t, third, "")
	equal(t, "a split holds", primaryOf(third), "")
	refused(t, evidence.Split(b.WS, b.finding(t, third)), unusable, "not a duplicate")

	refused(t, evidence.Merge(b.WS, b.finding(t, near), b.finding(t, weak), ""), unusable, "a duplicate itself")
	refused(t, evidence.Merge(b.WS, b.finding(t, near), b.finding(t, near), ""), unusable, "two different findings")
	must(t, evidence.Merge(b.WS, b.finding(t, best), b.finding(t, near), "one missing check"))
	b.verify(t, best, "")
	equal(t, "a merge holds", primaryOf(best), near)
	equal(t, "and takes the duplicates along", primaryOf(weak), near)
	equal(t, "and those that come later", primaryOf(b.judge(t, parse(overflow+"ccc")).ID), near)
	equal(t, "but not what was split off", primaryOf(third), "")
	equal(t, "audit", b.problems(t), "")
}
