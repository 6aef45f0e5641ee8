package review_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/audit"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/review"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// withTarget has one small target, t, which is not yet committed.
func withTarget(t *testing.T) desk {
	d := newDesk(t)
	anviltest.Target(t, d.Workspace, "t", anviltest.Write(t, t.TempDir(), map[string]string{"a.c": "int a(void) { return 1; }\n"}))
	return d
}

func (d desk) target() record.Target {
	d.Helper()
	doc, err := d.Target("t")
	anviltest.Must(d, err)
	return doc.Value
}

func (d desk) edit(change func(*record.Target)) {
	d.Helper()
	_, err := workspace.Update(d.Workspace, workspace.TargetPath("t"), change)
	anviltest.Must(d, err)
}

// sit is one finished research session by an agent.
func (d desk) sit(work func(*session.Session)) {
	d.Helper()
	s, err := session.Start(d.Workspace, d.target(), "claude")
	anviltest.Must(d, err)
	work(s)
	anviltest.Must(d, s.Close(record.Finished, "done"))
}

func (d desk) agentWrites(part review.Part, text string) {
	d.sit(func(s *session.Session) {
		d.personWrites(part, text)
		if part == review.TheRecipe {
			d.edit(func(t *record.Target) { t.Build.ChangedIn = s.Value().ID })
		}
		anviltest.Must(d, s.Update(func(v *record.Session) { v.Changes = []string{"wrote " + text} }))
	})
}

func (d desk) personWrites(part review.Part, text string) {
	d.edit(func(t *record.Target) {
		if part == review.TheRecipe {
			t.Build.Recipe = text
		} else {
			t.Modules[0].Note = text
		}
	})
}

func (d desk) commit() {
	d.Helper()
	c, err := research.Commit(d.Context(), d.Workspace, []string{"t"}, "")
	if err != nil {
		d.Fatal(err, c.Audit.Problems)
	}
}

func (d desk) queue() review.Target {
	d.Helper()
	report, err := review.Queue(d.Context(), d.Workspace)
	anviltest.Must(d, err)
	return append(report.Targets, review.Target{})[0]
}

func TestUndo(t *testing.T) {
	const first, refused = "as first written", "refused"
	// A is an agent's edit, P a person's, C a commit, S the person's approval, and . an agent's session with no edit.
	for story, want := range map[string]string{
		"A": first, "AC": first, "CA": first, "CAC": first, "CACAC": first, "CPCAC": "P1", "CPCA.C": "P1", "CPCACACA": "P1",
		"CPCAC.C": "P1", "CACSCAC": "A1", "C": refused, "CP": refused, "CPC.C": refused, "CACSPC": refused,
	} {
		for _, part := range review.Parts {
			t.Run(story+"/"+string(part), func(t *testing.T) {
				t.Parallel()
				d := withTarget(t)
				current := func() string {
					return map[review.Part]string{review.TheRecipe: d.target().Build.Recipe, review.TheMap: d.target().Modules[0].Note}[part]
				}
				original := current()
				for i, step := range story {
					switch text := fmt.Sprint(string(step), i); step {
					case 'A':
						d.agentWrites(part, text)
					case 'P':
						d.personWrites(part, text)
					case 'C':
						d.commit()
					case '.':
						d.sit(func(*session.Session) {})
					case 'S':
						_, err := review.Rule(t.Context(), d.Workspace, "t", review.Ruling{})
						anviltest.Must(t, err)
						_, err = review.Seen(d.Workspace, "t")
						anviltest.Must(t, err)
					}
				}
				before := current()
				_, err := review.Undo(t.Context(), d.Workspace, "t", part, "not so")
				if want == refused {
					same(t, "refusal", failure.KindOf(err), failure.BadInput)
					same(t, "text", current(), before)
					return
				}
				anviltest.Must(t, err)
				same(t, "text", current(), strings.Replace(want, first, original, 1))
				same(t, "mark", d.target().Build.ChangedIn, "")
				sessions, _ := d.Sessions("t")
				decisions := sessions[len(sessions)-1].Value.Decisions
				same(t, "the undone text is kept", strings.Contains(decisions[len(decisions)-1].Text, before), true)
				_, err = review.Undo(t.Context(), d.Workspace, "t", part, "again")
				same(t, "a second undo is refused", err != nil, true)
				d.commit()
			})
		}
	}
}

func (d desk) attempt(s *session.Session, technique string, outcome record.AttemptOutcome, findings ...string) {
	d.Helper()
	tree, err := d.Tree(d.Context(), d.target())
	anviltest.Must(d, err)
	anviltest.Must(d, s.Update(func(v *record.Session) {
		v.Attempts = append(v.Attempts, record.Attempt{
			Module: d.target().Modules[0].Name, Technique: technique, Outcome: outcome, Reason: "so", Findings: findings,
			Files: map[string]string{"a.c": record.ShortHash(tree.Files[0].Hash)},
		})
	}))
}

func TestNotesWaitUntilSeenAndCoverageIsTold(t *testing.T) {
	d := withTarget(t)
	d.commit()
	d.sit(func(s *session.Session) { d.attempt(s, "open-exploration", record.Partial) })
	same(t, "coverage", d.queue().Coverage, []review.CoverageChange{{Module: "a", Was: "not-started", Now: "in-progress", Techniques: []string{"open-exploration partial"}}})
	d.sit(func(s *session.Session) { d.attempt(s, "open-exploration", record.NotApplicable) })
	d.commit()
	notes := []string{"a: claude says open-exploration does not apply: so"}
	same(t, "notes", d.queue().Waiting[0].Details, notes)
	_, err := review.Seen(d.Workspace, "t")
	anviltest.Must(t, err)
	same(t, "waiting", len(d.queue().Waiting), 0)

	_, err = review.Reopen(d.Workspace, "t", "a", "open-exploration", "it applies")
	anviltest.Must(t, err)
	same(t, "coverage", d.queue().Coverage[0].Techniques, []string{"open-exploration partial"})
	d.commit()

	_, err = session.Start(d.Workspace, d.target(), "codex")
	anviltest.Must(t, err)
	lock, err := d.Lock("a worker", "t")
	anviltest.Must(t, err)
	same(t, "held", strings.HasPrefix(d.queue().HeldBy, "a worker"), true)
	same(t, "waiting while it runs", len(d.queue().Waiting), 0)
	anviltest.Must(t, lock.Release())
	same(t, "once it is gone", d.queue().Waiting[0].Details, []string{"codex's session was never closed"})
}

// Whatever is chosen, a clone passes the audit, no work-tree file changes, and the rest can follow.
func TestAnyChoiceCommitsASoundTree(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d, random := withTarget(t), rand.New(rand.NewPCG(seed, 7))
			var ids []string
			for night := range 2 {
				d.sit(func(s *session.Session) {
					for range 4 {
						f := record.Finding{Title: "a claim"}
						if len(ids) > 0 && random.IntN(4) == 0 {
							f.DistinctFrom = []string{ids[random.IntN(len(ids))]}
						}
						f, err := s.File(f, "", map[string][]byte{"note": nil})
						anviltest.Must(t, err)
						ids = append(ids, f.ID)
						d.attempt(s, "open-exploration", record.Completed, f.ID)
					}
				})
				// Links are drawn afresh each night, so that some reverse.
				shuffled := slices.Clone(ids)
				random.Shuffle(len(ids), func(i, k int) { shuffled[i], shuffled[k] = shuffled[k], shuffled[i] })
				for i, id := range shuffled {
					_, err := workspace.Update(d.Workspace, review.FindingPaths("t", id)[0], func(f *record.Finding) {
						if f.Status, f.DuplicateOf = record.Candidate, ""; i < 2 {
							f.Status, f.DuplicateOf = record.Duplicate, shuffled[2+random.IntN(2)]
						}
					})
					anviltest.Must(t, err)
				}
				if night == 0 {
					d.commit()
				}
			}
			picked := ids[4+random.IntN(4)]
			choice := []review.Choice{{Only: []string{picked}}, {Except: []string{picked}}}[seed%2]
			before := d.Dossier("t")
			c, err := research.CommitChosen(t.Context(), d.Workspace, []string{"t"}, "", choice)
			if err != nil {
				t.Fatal(err, c.Audit.Problems)
			}
			same(t, "sessions in the work tree", workspace.Values(d.Dossier("t").Sessions), workspace.Values(before.Sessions))

			dir := filepath.Join(t.TempDir(), "clone")
			d.git("clone", "-q", ".", dir)
			clone, err := workspace.Open(dir, d.Config)
			anviltest.Must(t, err)
			defer clone.Close()
			report, err := audit.Targets(t.Context(), clone, clone.Reader, []string{"t"})
			anviltest.Must(t, err)
			same(t, "problems in a clone", report.Problems, record.Problems{})
			same(t, "the picked finding is in", slices.Contains(clone.FindingIDs("t"), picked), seed%2 == 0)
			for _, s := range clone.Dossier("t").Sessions {
				same(t, "an attempt reads as clean", slices.ContainsFunc(s.Value.Attempts, func(a record.Attempt) bool { return len(a.Findings) == 0 }), false)
			}
			d.commit()
			same(t, "status", d.git("status", "--porcelain"), "")
		})
	}
}

func TestCommitRestsOnNothingUncommitted(t *testing.T) {
	d := withTarget(t)
	d.write("data/patterns/mine.md", front("format: 1", "id: mine", "title: Mine", "prior: 1"))
	d.edit(func(t *record.Target) { t.Modules[0].Patterns = []string{"mine"} })
	_, err := research.Commit(t.Context(), d.Workspace, []string{"t"}, "")
	same(t, "refusal", failure.KindOf(err), failure.SaidNo)
	same(t, "hint", strings.Contains(failure.HintOf(err), "not committed"), true)
	d.git("add", "data/patterns")
	d.git("commit", "-qm", "Add a pattern")
	d.commit()
}

// checked signs what a check of f saw on the present pin.
func (d desk) checked(f record.Finding, hits int) record.Finding {
	d.Helper()
	r := record.Receipt{Check: record.Check(record.Reproduced), Outcome: record.DidNotHold, Summary: "so", Runs: 10, Hits: hits, Hashes: record.Hashes{Source: d.target().Pin.Digest}}
	if hits > 0 {
		r.Outcome = record.Held
	}
	_, err := receipt.Issue(d.Workspace, f, receipt.Draft{Receipt: r})
	anviltest.Must(d, err)
	doc, _, err := evidence.Sync(d.Workspace, f, nil)
	anviltest.Must(d, err)
	return doc.Value
}

func TestRungsMoveAndFixesAreProposed(t *testing.T) {
	d := withTarget(t)
	f, err := session.ForPerson(d.Workspace, d.target()).File(record.Finding{Title: "a claim"}, "", nil)
	anviltest.Must(t, err)
	anviltest.Must(t, review.Defer(d.Workspace, f, ""))
	same(t, "deferred", d.queue().Waiting[0].Deferred, true)
	f = d.checked(f, 10)
	same(t, "deferred after it rose", d.queue().Waiting[0].Deferred, false)
	d.commitAll("Shown")

	d.checked(f, 0)
	change := d.queue().Findings[0]
	same(t, "fell", []any{change.Lost(), change.WasEvidence, change.Receipts}, []any{true, record.Reproduced, 1})

	d.checked(f, 10)
	anviltest.Write(t, d.target().Source, map[string]string{"a.c": "int a(void) { return 2; }\n"})
	_, err = targets.Update(t.Context(), d.Workspace, "t", "")
	anviltest.Must(t, err)
	f = d.checked(f, 0)
	same(t, "change", d.queue().Changes[0].What, "pin")
	same(t, "kind", d.queue().Waiting[0].Kind, review.Fixed)
	f, err = review.Accept(d.Workspace, f)
	anviltest.Must(t, err)
	same(t, "status", f.Status, record.Fixed)
	same(t, "waiting", len(d.queue().Waiting), 0)
}

func TestUndoTakesFindingsOffAConfigurationThatGoes(t *testing.T) {
	d := withTarget(t)
	d.commit()
	d.sit(func(s *session.Session) {
		d.edit(func(t *record.Target) {
			t.Build.Configs, t.Build.ChangedIn = []record.Config{{Name: "odd"}}, s.Value().ID
		})
		_, err := s.File(record.Finding{Title: "a claim", Config: "odd"}, "", nil)
		anviltest.Must(t, err)
	})
	_, err := review.Undo(t.Context(), d.Workspace, "t", review.TheRecipe, "no one builds it so")
	anviltest.Must(t, err)
	same(t, "configurations", d.target().Build.ConfigNames(), []string{"default"})
	d.commit()
}

func TestADeletedTargetIsAProblem(t *testing.T) {
	d := withTarget(t)
	d.commit()
	d.git("rm", "-q", workspace.TargetPath("t"))
	same(t, "problems", d.queue().Problems.Error(), "data/targets/t.md:1: the file is missing")
}
