package tools

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/research"
	"anvil/internal/sitting"
)

const (
	reads  = true
	writes = false
)

type none struct{}

type scoped struct {
	Within string `json:"within,omitempty" jsonschema:"a module's name, a folder, a file or a glob; the default is the whole tree"`
	Skip   int    `json:"skip,omitempty" jsonschema:"results to pass over, for the next page"`
}

type decided struct {
	ID     string `json:"id" jsonschema:"the finding's id"`
	Reason string `json:"reason" jsonschema:"why, with the file and line that decide it"`
}

// described is what a worker may say of a finding. Its status and evidence are not among these.
type described struct {
	At           string `json:"at,omitempty" jsonschema:"where the fault is, as file:line"`
	Cause        string `json:"cause,omitempty" jsonschema:"the mistake, in a sentence or two"`
	Reachability string `json:"reachability,omitempty" jsonschema:"how untrusted data gets there"`
	CWE          string `json:"cwe,omitempty" jsonschema:"such as CWE-125"`
	Severity     string `json:"severity,omitempty" jsonschema:"info, low, medium, high or critical, by the rubric; left out, anvil grades what it sees"`
	Pattern      string `json:"pattern,omitempty" jsonschema:"the id of the pattern that it is a case of"`
	Technique    string `json:"technique,omitempty" jsonschema:"the technique that found it, if you are not on a job"`
	Config       string `json:"config,omitempty" jsonschema:"the build configuration, if not the default"`
	Driver       string `json:"driver,omitempty" jsonschema:"path of a C or C++ driver, such as scratch/driver.c or harnesses/NAME.c"`
	Input        string `json:"input,omitempty" jsonschema:"path of the input that faults, such as scratch/input"`
	Control      string `json:"control,omitempty" jsonschema:"path of an input that goes through the same calls cleanly"`
}

func (d described) split(title string) (findings.Edit, sitting.Reproducer) {
	return findings.Edit{Title: title, At: d.At, Cause: d.Cause, Reachability: d.Reachability, CWE: d.CWE, Severity: d.Severity, Pattern: d.Pattern, Technique: d.Technique, Config: d.Config},
		sitting.Reproducer{Driver: d.Driver, Input: d.Input, Control: d.Control}
}

func seconds(asked, usual, most int) time.Duration {
	return time.Duration(min(cmp.Or(max(asked, 0), usual), most)) * time.Second
}

var openTarget = define("open_target", "Start a research session on a target, named in plain words, and return its context. It holds the target until hand_off.", writes,
	func(ctx context.Context, b *Box, a struct {
		Target string `json:"target" jsonschema:"its name, or words that match exactly one"`
	}) (string, error) {
		if err := b.open(ctx, a.Target); err != nil {
			return "", err
		}
		return b.context(ctx)
	})

// All lists the tools of an open session.
var All = []Tool{
	define("context", "The target's state: handoffs, open findings, technique coverage, map and ranking.", reads,
		func(ctx context.Context, b *Box, _ none) (string, error) { return b.context(ctx) }),
	define("next_job", "The module and technique to work on, with the technique's steps and the guidance for the module's patterns.", reads,
		func(ctx context.Context, b *Box, a struct {
			Module    string `json:"module,omitempty" jsonschema:"ask for this module, if you choose your own work"`
			Technique string `json:"technique,omitempty" jsonschema:"ask for this technique, if you choose your own work"`
		}) (string, error) {
			return b.nextJob(ctx, sitting.Filter(a))
		}),
	define("list_files", "List files of the pinned source, with size and module.", reads,
		func(ctx context.Context, b *Box, a scoped) (string, error) {
			return b.sitting.List(ctx, a.Within, a.Skip)
		}),
	define("read_source", "Read a page of a source file, with line numbers. Only lines read this way count as read.", reads,
		func(ctx context.Context, b *Box, a struct {
			Path      string `json:"path" jsonschema:"from the source's root"`
			FirstLine int    `json:"first_line,omitempty" jsonschema:"the default is 1"`
			Lines     int    `json:"lines,omitempty" jsonschema:"the default is a full page, about 600"`
			Coverage  bool   `json:"coverage,omitempty" jsonschema:"mark lines that fuzzing ran with + and those it missed with !"`
		}) (string, error) {
			return b.sitting.Read(ctx, a.Path, a.FirstLine, a.Lines, a.Coverage)
		}),
	define("search_source", "Find lines of the source that match a regular expression.", reads,
		func(ctx context.Context, b *Box, a struct {
			Pattern string `json:"pattern" jsonschema:"RE2 syntax; start with (?i) to ignore case"`
			scoped
		}) (string, error) {
			return b.sitting.Search(ctx, a.Pattern, a.Within, a.Skip)
		}),
	define("shell", "Run bash in a sandbox with no network. /scratch is the working folder and lasts; $SOURCE is the read-only source. "+
		"To try a driver: $CC $CFLAGS -fsanitize=fuzzer driver.c $LIBS -o driver && ./driver input. Nothing seen here is evidence.", writes,
		func(ctx context.Context, b *Box, a struct {
			Command string `json:"command"`
			Seconds int    `json:"seconds,omitempty" jsonschema:"the time limit; 60 by default, at most 600"`
		}) (string, error) {
			return b.sitting.Shell(ctx, a.Command, seconds(a.Seconds, 60, 600))
		}),
	define("write_file", "Write scratch/NAME for a driver or an input; or keep harnesses/NAME.c (or .cc) or seeds/NAME with the target, for every later fuzzing run.", writes,
		func(_ context.Context, b *Box, a struct {
			Path    string `json:"path"`
			Content string `json:"content,omitempty" jsonschema:"the file, as text"`
			Hex     string `json:"hex,omitempty" jsonschema:"the file, as hex digits, in place of content"`
		}) (string, error) {
			raw, err := hex.DecodeString(strings.Join(strings.Fields(a.Hex), ""))
			if err != nil || a.Hex != "" && a.Content != "" {
				return "", failure.Input("give either content, or hex as pairs of hex digits")
			}
			return b.sitting.Write(a.Path, append(raw, a.Content...))
		}),
	define("edit_module", "Change a module of the map, or make one. Files that it takes leave the module that had them.", writes,
		func(ctx context.Context, b *Box, a struct {
			Name       string   `json:"name"`
			Take       []string `json:"take,omitempty" jsonschema:"files, folders or globs to move into it"`
			Patterns   []string `json:"patterns,omitempty" jsonschema:"pattern ids, in place of its present ones"`
			Note       *string  `json:"note,omitempty" jsonschema:"what a worker on it should know"`
			OutOfScope *string  `json:"out_of_scope,omitempty" jsonschema:"why it should not be studied, which a person reviews; empty brings it back"`
		}) (string, error) {
			return b.sitting.EditModule(ctx, sitting.ModuleEdit(a))
		}),
	define("edit_attack_surface", "Add, replace or remove one way in for untrusted data.", writes,
		func(ctx context.Context, b *Box, a struct {
			Name      string   `json:"name" jsonschema:"what comes in"`
			Functions []string `json:"functions,omitempty" jsonschema:"the functions that take it"`
			Note      string   `json:"note,omitempty" jsonschema:"who controls it"`
			Remove    bool     `json:"remove,omitempty"`
		}) (string, error) {
			return b.sitting.EditSurface(ctx, record.Surface{Name: a.Name, Functions: a.Functions, Note: a.Note}, a.Remove)
		}),
	define("edit_recipe", "Change how the target is built, or add a named configuration. It is built at once, and kept only if it builds. It may configure the code, never rewrite it.", writes,
		func(ctx context.Context, b *Box, a struct {
			Reason   string   `json:"reason" jsonschema:"why, for the person who must accept it"`
			Config   string   `json:"config,omitempty" jsonschema:"a short lower-case name; left out, the default build changes"`
			Recipe   string   `json:"recipe,omitempty" jsonschema:"the whole bash script, run in a copy of the source with $CC, $CXX, $CFLAGS, $WORK, $PREFIX and $OPTIONS"`
			Options  string   `json:"options,omitempty" jsonschema:"given to the recipe as $OPTIONS, such as -DWITH_TIFF=ON"`
			CFlags   string   `json:"cflags,omitempty" jsonschema:"added to $CFLAGS and $CXXFLAGS"`
			Packages []string `json:"packages,omitempty" jsonschema:"installed system packages that it needs"`
		}) (string, error) {
			return b.sitting.EditRecipe(ctx, record.Config{Name: a.Config, Recipe: a.Recipe, Options: a.Options, CFlags: a.CFlags}, a.Packages, a.Reason)
		}),
	define("propose_interface", "Propose public headers, or one of the target's own tools as a consumer. Neither counts until a person accepts it.", writes,
		func(ctx context.Context, b *Box, a struct {
			Reason        string   `json:"reason"`
			PublicHeaders []string `json:"public_headers,omitempty"`
			Tool          string   `json:"tool,omitempty" jsonschema:"the source file that holds the tool's main"`
			Args          []string `json:"args,omitempty" jsonschema:"its arguments, with {input} for the input's path"`
		}) (string, error) {
			return b.sitting.Propose(ctx, a.PublicHeaders, record.Consumer{Tool: a.Tool, Args: a.Args}, a.Reason)
		}),
	define("fuzz", "Fuzz a harness that you wrote to harnesses/. Faults are minimised, verified and filed for you, and line coverage is measured.", writes,
		func(ctx context.Context, b *Box, a struct {
			Harness string `json:"harness,omitempty" jsonschema:"its file name; left out, all of the target's harnesses run"`
			Seconds int    `json:"seconds,omitempty" jsonschema:"60 by default, at most 600"`
			Config  string `json:"config,omitempty" jsonschema:"the build configuration, if not the default"`
		}) (string, error) {
			return b.sitting.Fuzz(ctx, a.Harness, a.Config, seconds(a.Seconds, 60, 600))
		}),
	define("read_coverage", "For each file, how many lines fuzzing has run so far, and the longest stretches that it has not.", reads,
		func(ctx context.Context, b *Box, a scoped) (string, error) {
			return b.sitting.Coverage(ctx, a.Within, a.Skip)
		}),
	define("propose_finding", "File a candidate. With a driver and an input, anvil verifies it at once and tells you the rung that it reached.", writes,
		func(ctx context.Context, b *Box, a struct {
			Title string `json:"title" jsonschema:"one line"`
			described
			Analysis string `json:"analysis,omitempty" jsonschema:"your reasoning, in Markdown, for the person who reviews it"`
		}) (string, error) {
			edit, reproducer := a.split(a.Title)
			return b.sitting.File(ctx, edit, reproducer, prose.Clip(a.Analysis, 20<<10))
		}),
	define("show_finding", "One finding of this target, with its report and driver.", reads,
		func(_ context.Context, b *Box, a struct {
			ID string `json:"id"`
		}) (string, error) {
			return b.sitting.Show(a.ID)
		}),
	define("verify_finding", "Have anvil run its checks on a finding, after any changes given here.", writes,
		func(ctx context.Context, b *Box, a struct {
			ID    string `json:"id"`
			Title string `json:"title,omitempty"`
			described
		}) (string, error) {
			edit, reproducer := a.split(a.Title)
			return b.sitting.Verify(ctx, a.ID, edit, reproducer)
		}),
	define("drop_finding", "Withdraw a candidate that is not real. It stays on record, so that no one files it again.", writes,
		func(_ context.Context, b *Box, a decided) (string, error) { return b.sitting.Drop(a.ID, a.Reason) }),
	define("leave_open", "Keep a candidate that you can neither show nor rule out, and say what is missing.", writes,
		func(_ context.Context, b *Box, a decided) (string, error) { return b.sitting.LeaveOpen(a.ID, a.Reason) }),
	define("record_attempt", "Record how far you got with a technique on a module. anvil sets the claim against what it measured.", writes,
		func(ctx context.Context, b *Box, a struct {
			Module    string `json:"module,omitempty" jsonschema:"the default is the present job's"`
			Technique string `json:"technique,omitempty" jsonschema:"the default is the present job's"`
			Outcome   string `json:"outcome" jsonschema:"completed, partial or not-applicable"`
			Reason    string `json:"reason" jsonschema:"what you examined and what held, or why the technique does not apply"`
		}) (string, error) {
			return b.sitting.Record(ctx, sitting.Claim(a))
		}),
	define("hand_off", "End your work, and tell the next worker what you learned and where to go on. Call it last: no call after it is run.", writes,
		func(ctx context.Context, b *Box, a struct {
			Text string `json:"text" jsonschema:"a few lines"`
		}) (string, error) {
			return b.handOff(ctx, a.Text)
		}),
}

func (b *Box) context(ctx context.Context) (string, error) {
	learned, err := research.Learn(ctx, b.env.WS, b.sitting.Name, longestResult, !b.sitting.Managed)
	if err != nil {
		return "", err
	}
	return b.sitting.Masker.Text(learned.Markdown()), nil
}

func (b *Box) nextJob(ctx context.Context, only sitting.Filter) (string, error) {
	board, err := rank.Load(b.env.WS)
	if err != nil {
		return "", err
	}
	standing, err := board.Standing(ctx, b.sitting.Name)
	if err != nil {
		return "", err
	}
	s := b.sitting
	brief := func(j *sitting.Job) string {
		return s.Masker.Text(j.Brief(board.Catalogue, standing.Target.Value, s.Managed))
	}
	if s.Managed && only != (sitting.Filter{}) {
		return "", failure.Input("anvil chooses your work, and your job is %s", s.Job()).Hint("suggest another in your handoff")
	}
	if s.Managed {
		return brief(s.Job()), nil
	}
	if only, err = only.Resolve(board, standing); err != nil {
		return "", err
	}
	// A bootstrap leaves no attempt to show that it was done, so the first job comes with it.
	var text string
	for _, j := range s.Next(board, standing, only) {
		s.Begin(j)
		if text += brief(j) + "\n"; !j.Bootstrap() {
			return text, nil
		}
	}
	return text + "No job on a module is left. Call hand_off.", nil
}

func (b *Box) handOff(ctx context.Context, text string) (string, error) {
	s := b.sitting
	if err := s.HandOff(text); err != nil || s.Managed {
		return "Handed off. Stop now.", err
	}
	committed, err := research.End(ctx, s, record.Finished, text, true)
	if len(committed.Audit.Problems) > 0 {
		return "", failure.No("the audit failed, so nothing was committed:\n%s", prose.Clip(committed.Audit.Problems.Error(), 4000)).Hint("mend these, then hand off again")
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("The session on %s is closed, and committed as %s.", s.Name, prose.Rev(committed.Commit)), b.release()
}
