package exchange_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"anvil/internal/anviltest"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/targets"
)

func logOf(more string, results ...string) string {
	return `{"version": "2.1.0", "runs": [{` + more + `"results": [` + strings.Join(results, ",\n") + `]}]}`
}

const lint = `"tool": {"driver": {"name": "lint"}}, `

func resultAt(artifact string, line int) string {
	if !strings.HasPrefix(artifact, "{") {
		artifact = fmt.Sprintf(`{"uri": %q}`, artifact)
	}
	return fmt.Sprintf(`{"ruleId": "copy", "message": {"text": "unbounded copy on line %d"},
		"locations": [{"physicalLocation": {"artifactLocation": %s, "region": {"startLine": %[1]d}}}]}`, line, artifact)
}

func places(found []record.Finding) (all []string) {
	for _, f := range found {
		all = append(all, f.Place())
	}
	slices.Sort(all)
	return all
}

func TestPaths(t *testing.T) {
	const bases = `"originalUriBaseIds": {"ROOT": {"uri": "file:///C:/ci/"}, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "LOOP": {"uriBaseId": "LOOP"}},
		"artifacts": [{"location": {"uri": "parse.c", "uriBaseId": "SRC"}}], `
	w, _, dir := toy(t)
	for i, c := range []struct{ artifact, want string }{
		{"src/parse.c", "src/parse.c"}, {"./src//parse.c", "src/parse.c"}, {"../src/parse.c", "src/parse.c"}, {"parse.c", "src/parse.c"},
		{"src/my%20file.c", "src/my file.c"}, {"src/my file.c", "src/my file.c"}, {`src\parse.c`, "src/parse.c"},
		{"file://" + dir + "/config.h", "config.h"}, {"/home/ci/checkout/src/util.c", "src/util.c"}, {"file:/ci/lib/util.c", "lib/util.c"},
		{`C:\Users\ci\toy\SRC\Parse.c`, "src/parse.c"}, {"file:///c%3A/ci/src/my%20file.c", "src/my file.c"}, {"file://server/share/src/parse.c", "src/parse.c"},
		{"toy/config.h", "config.h"}, {`{"uri": "util.c", "uriBaseId": "SRC"}`, "src/util.c"}, {`{"index": 0}`, "src/parse.c"},
		{`{"uri": "src/parse.c", "uriBaseId": "%SRCROOT%"}`, "src/parse.c"}, {`{"uri": "src/parse.c", "uriBaseId": "LOOP"}`, "src/parse.c"},
		{"util.c", ""}, {"/usr/include/string.h", ""}, {"build/config.h", ""}, {"../../etc/passwd", ""}, {"src/gone.c", ""},
	} {
		tool := fmt.Sprintf(`"tool": {"driver": {"name": "tool%d"}}, `, i)
		r := imported(t, importer(w, ""), file(t, "log.sarif", logOf(tool+bases, resultAt(c.artifact, 1))))
		var got string
		if len(r.Added) == 1 {
			got = reread(t, w, r.Added[0]).File
		}
		if got != c.want {
			t.Errorf("%s came to %q, want %q", c.artifact, got, c.want)
		}
	}
	r := imported(t, importer(w, ""), file(t, "log.sarif", logOf(lint, resultAt("/ci/src/parse.c", 3), resultAt("/ci/build/config.h", 1))))
	if len(r.Added) != 1 || r.LeftOut[0].Examples[0] != "/ci/build/config.h" {
		t.Errorf("a generated file was taken for its namesake: %+v", r)
	}
}

func TestEveryResultIsAccountedFor(t *testing.T) {
	w, _, _ := toy(t)
	r := imported(t, importer(w, ""), "testdata/varied.sarif")
	var got []string
	for _, f := range stored(t, w) {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s|%s|%s %s", f.Title, f.Place(), f.Function, f.CWE, f.Severity, f.Status, f.Evidence))
	}
	for _, group := range r.LeftOut {
		got = append(got, fmt.Sprint(group.Count, " ", group.Why))
	}
	slices.Sort(got)
	want := []string{
		"1 gone since the tool's baseline", "1 passed, or only informational", "1 repeated in the log", "2 suppressed",
		"a pack's rule|src/parse.c:7||CWE-78||candidate unverified",
		"copy into to {unchecked}|src/parse.c:3|copy_name|CWE-120|high|candidate unverified",
		"nowhere|||CWE-415||candidate unverified",
		"past the end|src/parse.c||CWE-401||candidate unverified",
		`still under review \x1b[31m|src/parse.c:6||CWE-120|high|candidate unverified`,
	}
	if diff := cmp.Diff(want, got); diff != "" || len(r.Notes) != 1 {
		t.Errorf("%s\nnotes: %q", diff, r.Notes)
	}
}

func TestTwiceIsOnce(t *testing.T) {
	w, target, dir := toy(t)
	at := func(lines ...int) string {
		var results []string
		for _, line := range lines {
			results = append(results, resultAt("src/parse.c", line))
		}
		return file(t, "log.sarif", logOf(lint, results...))
	}
	expect := func(step, path string, added, updated int, want ...string) {
		t.Helper()
		r := imported(t, importer(w, "toy"), path)
		if got := places(stored(t, w)); len(r.Added) != added || r.Updated != updated || !slices.Equal(got, want) {
			t.Fatalf("%s: %+v at %v", step, r, got)
		}
	}
	expect("two equal lines", at(3, 6), 2, 0, "src/parse.c:3", "src/parse.c:6")
	expect("again", at(6, 3), 0, 0, "src/parse.c:3", "src/parse.c:6")
	expect("from a newer revision than the pin", at(5, 80), 0, 0, "src/parse.c:3", "src/parse.c:6")

	anviltest.Write(t, dir, map[string]string{"src/parse.c": "\n\n" + strings.ReplaceAll(parser, "  ", "\t")})
	_, err := targets.Update(t.Context(), w, target.Name, "")
	must(t, err)
	expect("after the pin moved", at(5, 8), 0, 2, "src/parse.c:5", "src/parse.c:8")
	expect("with a new one", at(5, 8, 9), 1, 0, "src/parse.c:5", "src/parse.c:8", "src/parse.c:9")

	for _, f := range stored(t, w) {
		_, err := findings.SetStatus(w, f, record.Dropped, "bounded by the caller")
		must(t, err)
	}
	expect("what was dropped stays so", at(5, 8, 9), 0, 0, "src/parse.c:5", "src/parse.c:8", "src/parse.c:9")
}

func TestShiftedLinesNeverAddFindings(t *testing.T) {
	w, _, _ := toy(t)
	random := rand.New(rand.NewPCG(1, 2))
	lines := []int{1, 3, 4, 6, 7}
	for round := range 12 {
		var results []string
		for _, line := range lines {
			results = append(results, resultAt("src/parse.c", line+round*random.IntN(2)*10+round%4))
		}
		imported(t, importer(w, ""), file(t, "log.sarif", logOf(lint, results...)))
		if n := len(stored(t, w)); n != len(lines) {
			t.Fatalf("round %d left %d findings", round, n)
		}
	}
}

func TestTellingTheTarget(t *testing.T) {
	w, _, _ := toy(t)
	anviltest.Target(t, w, "twin", anviltest.Write(t, t.TempDir(), map[string]string{"src/parse.c": parser}))
	_, err := importer(w, "").Import(t.Context(), file(t, "log.sarif", logOf(lint, resultAt("src/parse.c", 3))))
	if failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), "toy, twin") {
		t.Errorf("with two that fit: %v", err)
	}
	if r := imported(t, importer(w, ""), file(t, "log.sarif", logOf(lint, resultAt("lib/util.c", 1)))); !slices.Equal(r.Targets, []string{"toy"}) {
		t.Errorf("with one that fits: %+v", r)
	}
}

func TestBadInput(t *testing.T) {
	w, _, _ := toy(t)
	good := logOf(lint, resultAt("src/parse.c", 3))
	for content, want := range map[string]string{
		"":                                   "is empty",
		good[:len(good)-9]:                   "line 2 is not valid JSON",
		`{"name": "x"}`:                      "neither a SARIF log nor OSV",
		`[1, 2]`:                             "neither a SARIF log nor OSV",
		`{"version": "2.1.0", "runs": null}`: "holds no run",
		strings.Replace(good, "2.1.0", "1.0.0", 1):                           `version is "1.0.0"`,
		strings.Replace(good, `"startLine": 3`, `"startLine": "3"`, 1):       "startLine cannot be a JSON string",
		logOf(lint, strings.TrimSuffix(strings.Repeat("{},", 100_001), ",")): "over the limit of 100000",
		`{"id": "X-1", "modified": "yesterday"}`:                             `modified is "yesterday"`,
	} {
		if _, err := importer(w, "").Import(t.Context(), file(t, "in.json", content)); failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %q", content, err, want)
		}
	}
	if n := len(stored(t, w)); n != 0 {
		t.Errorf("refused files left %d findings", n)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	must(t, err)
	for _, content := range []string{"\ufeff" + good, wide} {
		if r := imported(t, importer(w, ""), file(t, "in.sarif", content)); len(r.Added)+r.Unchanged != 1 {
			t.Errorf("with a byte order mark: %+v", r)
		}
	}
}

func BenchmarkImport25000(b *testing.B) {
	files, results := map[string]string{}, make([]string, 25_000)
	for i := range results {
		name := fmt.Sprintf("src/f%d.c", i/100)
		files[name] += fmt.Sprintf("int v%d;\n", i)
		results[i] = resultAt("file:///ci/"+name, i%100+1)
	}
	dir, path := anviltest.Write(b, b.TempDir(), files), file(b, "log.sarif", logOf(lint, results...))
	w := anviltest.Workspace(b)
	for _, name := range []string{"first", "again"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "first" {
					b.StopTimer()
					must(b, os.RemoveAll(w.Root+"/data/findings"))
					must(b, os.RemoveAll(w.Root+"/data/targets"))
					anviltest.Target(b, w, "toy", dir)
					b.StartTimer()
				}
				_, err := importer(w, "toy").Import(b.Context(), path)
				must(b, err)
			}
		})
	}
}
