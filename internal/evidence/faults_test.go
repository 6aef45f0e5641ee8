package evidence_test

import (
	"fmt"
	"strings"
	"testing"

	"anvil/internal/record"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), noConsumers)
	b.add(t, "deck", copyOf(t, "deck"), noConsumers)
	for _, c := range []struct {
		name                   string
		claim                  claim
		kind, path, cwe        string
		asan, ubsan, sanitized string // which flavours show it; a plain build is asked only where its answer is certain
		plain                  string
	}{
		{"heap overflow", parse(overflow), "heap-buffer-overflow", "pk_parse pk_copy_name", "CWE-787", "yes", "no", "yes", ""},
		{"over-read", parse("R2"), "heap-buffer-overflow", "pk_parse peek", "CWE-125", "yes", "no", "yes", "no"},
		{"undefined behaviour alone", parse("Ua"), "signed-integer-overflow", "pk_parse", "CWE-190", "no", "yes", "yes", "no"},
		{"null pointer", parse("Na"), "null-dereference", "pk_parse", "CWE-476", "yes", "yes", "yes", "yes"},
		{"null function", parse("Ja"), "null-dereference", "pk_parse", "CWE-476", "yes", "no", "yes", "yes"},
		{"leak", parse("La"), "memory-leak", "pk_parse", "CWE-401", "yes", "no", "yes", "no"},
		{"abort", parse("Qa"), "abort", "pk_parse", "CWE-617", "yes", "no", "yes", "yes"},
		{"stack overflow", parse("D*"), "stack-overflow", "pk_parse nest", "CWE-674", "yes", "no", "yes", "yes"},
		{"allocation too big", parse("Ba"), "allocation-size-too-big", "pk_parse", "CWE-789", "yes", "no", "yes", "no"},
		{"uncaught exception", deck("Jaaaaa", "deck::deal(data, size);"), "uncaught-exception", "deck::deal", "CWE-248", "yes", "no", "yes", "yes"},
		{"timeout", parse("Ta"), "timeout", "pk_parse", "CWE-400", "yes", "no", "yes", "yes"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := b.judge(t, c.claim)
			public.check(t, "verdict", r)
			f := b.finding(t, r.ID)
			equal(t, "kind", f.Signature.Kind, c.kind)
			equal(t, "call path", strings.Join(f.CallPath, " "), c.path)
			equal(t, "entry", f.Entry, record.Entry{Function: strings.Fields(c.path)[0], Public: true})
			equal(t, "weakness", f.CWE, c.cwe)
			equal(t, "flaky", r.Receipts[0].Flaky, false)
			equal(t, "flavours", len(r.Receipts[0].Flavours), 4)
			for i, want := range []string{c.asan, c.ubsan, c.sanitized, c.plain} {
				if seen := r.Receipts[0].Flavours[i]; want != "" {
					equal(t, seen.Name+" ("+seen.Saw+")", seen.Outcome, map[string]record.Outcome{"yes": record.Held, "no": record.DidNotHold}[want])
				}
			}
		})
	}

	t.Run("an assert and the fault that it guards are one finding", func(t *testing.T) {
		t.Parallel()
		harmful, harmless := b.judge(t, parse("Gaaaaaaaaaaa")), b.judge(t, parse("A!"))
		equal(t, "a harmless assert's kind", b.finding(t, harmless.ID).Signature.Kind, "assertion")
		f := b.finding(t, harmful.ID)
		equal(t, "key", fmt.Sprint(f.Signature.Kind, f.Signature.Frames), "heap-buffer-overflow[pk_copy_name guarded pk_parse]")
		equal(t, "assert", fmt.Sprint(f.Assert.Kind, f.Assert.Frames), "assertion[guarded pk_parse]")
		equal(t, "status", f.Status, record.Accepted)
	})

	// The planted fault shows at random, so each case asks until it has seen the answer that it is about.
	for _, c := range []struct {
		name, input string
		seen        func(record.Receipt) bool
	}{
		{"flaky", "F\x99aaaaaaaaaa", func(r record.Receipt) bool { return r.Flaky && r.Outcome == record.Held }},
		{"too rare", "F\x14aaaaaaaaaa", func(r record.Receipt) bool { return r.Hits > 0 && r.Hits < 3 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for range 20 {
				result := b.judge(t, parse(c.input))
				r := result.Receipts[0]
				equal(t, r.Summary+": held", r.Outcome == record.Held, r.Hits >= 3)
				equal(t, r.Summary+": verified", result.Evidence != record.Unverified, r.Hits >= 3)
				equal(t, r.Summary+": flaky", r.Flaky, r.Hits > 0 && r.Hits*10 < r.Runs*9)
				if c.seen(r) {
					contains(t, "summary", r.Summary, fmt.Sprintf("%d of %d runs", r.Hits, r.Runs))
					return
				}
			}
			t.Error("never seen")
		})
	}
}
