package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// walker steps a person through a review. It holds a target's lock only while it acts on it.
type walker struct {
	*app
	c       *cli.Context
	w       *workspace.Workspace
	typed   *bufio.Reader
	report  review.Report
	passed  map[[2]string]bool // items that were settled or skipped
	checker *evidence.Checker  // opened by the first replay
}

// move is one answer to an item.
type move struct {
	key, label string
	// why is the question that asks for a reason, if the move takes one.
	why    string
	writes bool
	// stays keeps the item in front of the person, if it still waits.
	stays bool
	do    func(reason string) error
}

var (
	errToCommit = errors.New("go on to the commit")
	errQuit     = errors.New("quit")
)

func (a *app) walk(c *cli.Context, w *workspace.Workspace, report review.Report) error {
	k := &walker{app: a, c: c, w: w, typed: bufio.NewReader(a.stdin), report: report, passed: map[[2]string]bool{}}
	var err error
	for items := k.pending(); len(items) > 0 && err == nil; items = k.pending() {
		err = k.step(items[0], len(items))
	}
	if err == nil || errors.Is(err, errToCommit) {
		err = k.offerCommit()
	}
	if errors.Is(err, errQuit) {
		a.say("What you decided is saved. `anvil commit --all` commits it.")
		return nil
	}
	return err
}

func keyOf(it review.Item) [2]string {
	if it.Finding != "" {
		return [2]string{it.Target, it.Finding}
	}
	return [2]string{it.Target, string(it.Kind)}
}

// pending leaves out the targets that a worker holds, which the overview has shown.
func (k *walker) pending() []review.Item {
	free := review.Report{Targets: slices.DeleteFunc(slices.Clone(k.report.Targets), func(t review.Target) bool { return t.HeldBy != "" })}
	return slices.DeleteFunc(free.Items(), func(it review.Item) bool { return k.passed[keyOf(it)] || it.Deferred && !k.c.Bool("deferred") })
}

// refresh reads one target's review again.
func (k *walker) refresh(name string) error {
	fresh, err := review.QueueOf(k.c.Context, k.w, []*workspace.Dossier{k.w.Dossier(name)})
	t := &k.report.Targets[slices.IndexFunc(k.report.Targets, func(t review.Target) bool { return t.Name == name })]
	if *t = (review.Target{Name: name}); len(fresh.Targets) > 0 {
		*t = fresh.Targets[0]
	}
	return err
}

// ask reads one line. The end of input quits.
func (k *walker) ask(prompt string) (string, error) {
	k.progress.Stop()
	fmt.Fprint(k.stdout, prose.Text(prompt), " ")
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = k.typed.ReadString('\n')
		read <- err
	}()
	select {
	case <-k.c.Done():
		k.say("")
		return "", k.c.Err()
	case err := <-read:
		if errors.Is(err, io.EOF) {
			k.say("")
			return "", errQuit
		}
		return strings.TrimSpace(line), err
	}
}

// choose asks until it is answered with a move's key or first word. What follows on the line is the reason.
func (k *walker) choose(moves []move) (move, string, error) {
	labels := make([]string, len(moves))
	for i, m := range moves {
		labels[i] = "[" + m.key + "] " + m.label
	}
	for {
		line, err := k.ask(strings.Join(labels, "  ") + "\n>")
		if err != nil {
			return move{}, "", err
		}
		word, reason, _ := strings.Cut(line, " ")
		i := slices.IndexFunc(moves, func(m move) bool {
			return strings.EqualFold(word, m.key) || strings.EqualFold(word, strings.Fields(m.label)[0])
		})
		// "a lot of doubt here" is no acceptance.
		if i < 0 || reason != "" && moves[i].why == "" {
			k.say("Type one of the letters, and Enter.")
			continue
		}
		if reason == "" && moves[i].why != "" {
			reason, err = k.ask(moves[i].why)
		}
		return moves[i], reason, err
	}
}

// step shows one item, and returns when it is settled or passed, or has changed.
func (k *walker) step(it review.Item, left int) error {
	k.say("\n── %s: %d to go ──", it.Target, left)
	moves := append(k.present(it),
		move{key: "s", label: "skip", do: func(string) error { return nil }},
		move{key: "c", label: "commit", do: func(string) error { return errToCommit }},
		move{key: "q", label: "quit", do: func(string) error { return errQuit }})
	for {
		m, reason, err := k.choose(moves)
		if err != nil {
			return err
		}
		if m.writes {
			err = k.act(it, func() error { return m.do(reason) })
		} else {
			err = m.do(reason)
		}
		if errors.Is(err, errQuit) || errors.Is(err, errToCommit) || k.c.Err() != nil {
			return errors.Join(err, k.c.Err())
		}
		if err != nil {
			k.say("%s", joined("\nhint: ", err.Error(), strings.Replace(failure.HintOf(err), "with --reason", "after the letter", 1)))
		} else if !m.stays {
			k.passed[keyOf(it)] = true
		}
		if m.writes {
			if err := k.refresh(it.Target); err != nil {
				return err
			}
		}
		if !among(k.pending(), it) {
			return nil
		}
	}
}

func among(items []review.Item, it review.Item) bool {
	return slices.ContainsFunc(items, func(other review.Item) bool { return reflect.DeepEqual(other, it) })
}

// act makes sure that a decision falls on what the person was shown, though a worker may have come and gone.
func (k *walker) act(it review.Item, decide func() error) error {
	return alone(k.c, k.w, it.Target, func() error {
		if err := k.refresh(it.Target); err != nil {
			return err
		}
		if !among(k.report.Items(), it) {
			return failure.No("it has changed since it was shown, so nothing was done")
		}
		return decide()
	})
}

func (k *walker) offerCommit() error {
	var names []string
	var deferred, undecided review.Choice
	for _, t := range k.report.Targets {
		if t.Uncommitted == 0 || t.HeldBy != "" {
			continue
		}
		names = append(names, t.Name)
		for _, it := range t.Waiting {
			if slices.ContainsFunc(t.Findings, func(c review.FindingChange) bool { return c.ID == it.Finding }) {
				if undecided.Except = append(undecided.Except, it.Finding); it.Deferred {
					deferred.Except = append(deferred.Except, it.Finding)
				}
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	commit := func(choice review.Choice) func(string) error {
		return func(string) error { return k.commitEach(k.c, k.w, names, choice) }
	}
	moves := []move{{key: "y", label: "yes", do: commit(review.Choice{})}}
	if n := len(deferred.Except); n > 0 {
		moves = append(moves, move{key: "l", label: fmt.Sprintf("leave out %d deferred", n), do: commit(deferred)})
	}
	if n := len(undecided.Except); n > len(deferred.Except) {
		moves = append(moves, move{key: "d", label: fmt.Sprintf("decided only, leaving out %d", n), do: commit(undecided)})
	}
	k.say("\nCommit %s?", prose.Few(names, 12))
	quit := func(string) error { return errQuit }
	m, _, err := k.choose(append(moves, move{key: "n", label: "no", do: quit}, move{key: "q", label: "quit", do: quit}))
	if err != nil {
		return err
	}
	return m.do("")
}
