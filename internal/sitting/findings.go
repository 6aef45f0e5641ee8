package sitting

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Reproducer names files as Load takes them.
type Reproducer struct{ Driver, Input, Control string }

func (s *Sitting) complete(ctx context.Context, e *findings.Edit, r Reproducer) (err error) {
	catalogue := s.WS.Catalogue()
	for _, field := range []struct {
		what    string
		value   *string
		allowed []string
	}{
		{"severity", &e.Severity, []string{"info", "low", "medium", "high", "critical"}},
		{"pattern", &e.Pattern, workspace.Stems(catalogue.Patterns)},
		{"technique", &e.Technique, workspace.Stems(catalogue.Techniques)},
	} {
		if *field.value != "" {
			if *field.value, err = Pick(field.what, *field.value, field.allowed); err != nil {
				return err
			}
		}
	}
	if r.Driver != "" {
		e.Driver = &toolchain.Driver{}
		if e.Driver.Source, err = s.Load(ctx, r.Driver); err != nil {
			return err
		}
		if e.Driver.Name, err = findings.DriverName(r.Driver); err != nil {
			return err
		}
	}
	for content, name := range map[*[]byte]string{&e.Input: r.Input, &e.Control: r.Control} {
		if name != "" {
			if *content, err = s.Load(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// mostFindings keeps one session from burying the morning's queue.
const mostFindings = 100

// File proposes a candidate, and verifies it at once if it has a reproducer.
func (s *Sitting) File(ctx context.Context, e findings.Edit, r Reproducer, body string) (string, error) {
	t, _, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	if len(s.Session.Value().Findings) >= mostFindings {
		return "", failure.Input("this session has filed %d findings, which is the limit", mostFindings)
	}
	if err := s.complete(ctx, &e, r); err != nil {
		return "", err
	}
	docs, _ := s.WS.Findings(s.Name)
	for _, f := range workspace.Values(docs) {
		if e.Driver == nil && strings.EqualFold(prose.Line(e.Title), f.Title) && strings.TrimPrefix(e.At, "./") == f.Place() {
			return "", failure.Input("that is already filed as %s, which is %s", f.ID, f.Status).Hint("see show_finding; add to it with verify_finding")
		}
	}
	if s.job != nil && !s.job.Bootstrap() {
		e.Technique = s.job.Technique
	}
	f, err := findings.Add(ctx, s.WS, s.Session, t, e, body)
	if err != nil {
		return "", err
	}
	if s.job != nil {
		s.job.filed = append(s.job.filed, f.ID)
	}
	if t.Build.Recipe == "" {
		_, err := s.LeaveOpen(f.ID, "anvil cannot run this target's code, so a person must judge it")
		return "Filed " + f.ID + ", and left it open for a person: anvil cannot run this target's code. If you come to doubt it, call drop_finding.", err
	}
	if f.Driver == "" {
		return fmt.Sprintf("Filed %s as an unverified candidate. Before you hand off, give it a reproducer with verify_finding, or call drop_finding or leave_open.", f.ID), nil
	}
	verdict, err := s.verify(ctx, f)
	return "Filed " + f.ID + ". " + verdict, err
}

// finding finds one of this target's findings. Another target's are not even acknowledged.
func (s *Sitting) finding(id string) (*record.Doc[record.Finding], error) {
	ids := slices.DeleteFunc(s.WS.FindingIDs(s.Name), func(full string) bool {
		return id == "" || !strings.HasPrefix(full, id) && !strings.HasPrefix(full, s.Name+"-"+id)
	})
	if len(ids) != 1 {
		return nil, failure.Input("%q does not name exactly one finding of %s", id, s.Name).Hint("context lists the open ones")
	}
	return s.WS.ResolveFinding(ids[0])
}

// changeable refuses a finding that a person has decided on, or that an earlier session showed.
func (s *Sitting) changeable(id string) (record.Finding, error) {
	doc, err := s.finding(id)
	if err != nil {
		return record.Finding{}, err
	}
	f := doc.Value
	switch {
	case f.Status != record.Candidate && f.Status != record.Accepted:
		return f, failure.Input("%s is %s, so only a person may change it", f.ID, f.Status)
	case f.Evidence != record.Unverified && f.Session != s.Session.Value().ID && f.Evidence.Height() >= record.PublicAPI.Height():
		return f, failure.Input("%s stands at %s from an earlier session, so only a person may change it", f.ID, f.Evidence)
	}
	return f, nil
}

// Verify has anvil check a finding, after any change to it.
func (s *Sitting) Verify(ctx context.Context, id string, e findings.Edit, r Reproducer) (string, error) {
	doc, err := s.finding(id)
	if err != nil {
		return "", err
	}
	f := doc.Value
	if r != (Reproducer{}) || e.Title+e.Cause+e.Reachability+e.At+e.CWE+e.Severity+e.Pattern+e.Technique+e.Config != "" {
		if f, err = s.changeable(id); err != nil {
			return "", err
		}
		if f.Evidence != record.Unverified && f.Session != s.Session.Value().ID && r.Driver+r.Input+e.Config != "" {
			return "", failure.Input("%s was reproduced in an earlier session, and its reproducer stays", f.ID).Hint("propose a new finding with the better driver; the same fault is linked, and the best evidence leads")
		}
		if err := s.complete(ctx, &e, r); err != nil {
			return "", err
		}
		if f, err = findings.Change(ctx, s.WS, f, e); err != nil {
			return "", err
		}
	}
	return s.verify(ctx, f)
}

func (s *Sitting) verify(ctx context.Context, f record.Finding) (string, error) {
	if f.Driver == "" {
		return "", failure.Input("%s has no reproducer", f.ID).Hint("call again with driver, input and control, as paths made with write_file")
	}
	checker, err := s.Checker(ctx)
	if err != nil {
		return "", err
	}
	r, err := findings.VerifyOne(ctx, checker, f, "")
	if err != nil {
		return "", err
	}
	if r.Evidence != record.Unverified {
		s.Progress.Note("%s: %s %s (%s)", s.Name, r.ID, prose.Line(r.Title), r.Evidence)
	}
	return s.verdict(r), nil
}

func (s *Sitting) verdict(r evidence.Result) string {
	var out strings.Builder
	fmt.Fprintf(&out, "anvil ran the checks. Evidence: %s. Status: %s %s\n", r.Evidence, r.Status, r.DuplicateOf)
	for _, receipt := range r.Receipts {
		fmt.Fprintf(&out, "- %s, %s: %s\n", receipt.Check, receipt.Outcome, receipt.Summary)
		for _, part := range receipt.Parts {
			if part.Outcome != record.Held && part.Detail != receipt.Summary {
				fmt.Fprintf(&out, "  - also %s: %s\n", part.Outcome, part.Detail)
			}
		}
		for _, frame := range receipt.Stack[:min(len(receipt.Stack), 6)] {
			if receipt.Check == record.Check(record.Reproduced) {
				fmt.Fprintf(&out, "    in %s, %s:%d\n", frame.Function, frame.File, frame.Line)
			}
		}
	}
	out.WriteString(prose.Clip(r.Detail, 4000))
	switch {
	case r.Evidence == record.Unverified:
		out.WriteString("\nMend the reproducer and call verify_finding, or call drop_finding or leave_open.")
	case r.Evidence.Height() < record.PublicAPI.Height():
		out.WriteString("\nIf a driver that keeps to the public interface, or a better control, would show it, pass that to verify_finding.")
	default:
		out.WriteString("\nNothing more is needed from you for this one.")
	}
	return out.String()
}

// Show describes one finding.
func (s *Sitting) Show(id string) (string, error) {
	doc, err := s.finding(id)
	if err != nil {
		return "", err
	}
	d, err := findings.Load(s.WS, doc)
	if err != nil {
		return "", err
	}
	f := d.Finding
	text := fmt.Sprintf("%s: %s\nstatus: %s %s %s\nevidence: %s; next: %s\nat: %s %s\ncause: %s\ncall path: %s\n\n%s\n%s",
		f.ID, prose.Line(f.Title), f.Status, f.DuplicateOf, prose.Line(f.Reason), d.Backed, d.Next, f.Place(), f.Function, prose.Line(f.Cause),
		strings.Join(f.CallPath, " > "), prose.Clip(d.Body, 4000), prose.Clip(d.Report, 6000))
	if source, err := s.WS.Attachment(f, f.Driver); err == nil {
		text += "\n" + f.Driver + ":\n" + prose.Fenced(prose.Clip(string(source), 6000))
	}
	return s.Masker.Text(text), nil
}

// Drop withdraws a candidate. A worker's word cannot take back a fault that anvil saw through the public interface.
func (s *Sitting) Drop(id, reason string) (string, error) {
	f, err := s.changeable(id)
	if err != nil {
		return "", err
	}
	if f.Evidence.Height() >= record.PublicAPI.Height() || f.Evidence != record.Unverified && f.Session != s.Session.Value().ID {
		return "", failure.Input("anvil reproduced %s, so only a person may drop it", f.ID).Hint("say why you doubt it with leave_open")
	}
	_, err = findings.SetStatus(s.WS, f, record.Dropped, reason)
	return "Dropped " + f.ID + "; it stays on record with your reason.", err
}

// LeaveOpen says why a candidate is neither verified nor dropped.
func (s *Sitting) LeaveOpen(id, reason string) (string, error) {
	f, err := s.changeable(id)
	if err != nil {
		return "", err
	}
	_, err = workspace.Update(s.WS, workspace.FindingPath(f), func(f *record.Finding) { f.Reason = record.LeftOpen + reason })
	return "Left " + f.ID + " open for the next worker.", err
}

// unsettled lists this session's candidates that are not verified, dropped or left open.
func (s *Sitting) unsettled() (ids []string) {
	for _, id := range s.Session.Value().Findings {
		if doc, err := s.finding(id); err == nil && doc.Value.Status == record.Candidate && doc.Value.Evidence == record.Unverified && doc.Value.Reason == "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// Settle checks each reproducer that was never tried, and leaves open, with the given reason,
// whatever else the worker did not settle itself.
func (s *Sitting) Settle(ctx context.Context, reason string) error {
	for _, id := range s.unsettled() {
		receipts, _ := s.WS.Receipts(s.Name, id)
		if doc, err := s.finding(id); err == nil && len(receipts) == 0 && doc.Value.Driver != "" && ctx.Err() == nil {
			_, _ = s.verify(ctx, doc.Value) // if that cannot be done, it is left open below
		}
	}
	for _, id := range s.unsettled() {
		if _, err := s.LeaveOpen(id, reason); err != nil {
			return err
		}
	}
	return nil
}
