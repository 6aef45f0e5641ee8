package exchange

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"anvil/internal/disclosure"
	"anvil/internal/prose"
	"anvil/internal/record"
)

// advisory is an entry that has yet to be set against a target. Its Files are as it spells them.
type advisory struct {
	record.Advisory
	details  string
	projects []string // the names of its packages and repositories
}

var (
	notInAnID   = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	commitHash  = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
	commitURL   = regexp.MustCompile(`/commit/([0-9a-f]{7,64})\b`)
	majorSuffix = regexp.MustCompile(`/v\d+$`)
	fileInText  = regexp.MustCompile(`[\w+./-]+\.[A-Za-z][\w+]{0,4}\b`)
	// A word that is spelled as code, called, quoted or said to be a function.
	functionInText = regexp.MustCompile("`([\\w:.]+)(?:\\(\\))?`|([\\w:]+)(?:\\(\\)| function\\b)|\\b([\\w:]*(?:[A-Za-z0-9]_|[a-z][A-Z]|\\w::)\\w[\\w:]*)(\\.\\w|/)?")
	crashState     = regexp.MustCompile("Crash state:\n([^`]*)")
)

// weaknesses serve the entries that name no CWE, in the words of CVE descriptions and of sanitizers.
var weaknesses = []struct {
	cwe   string
	words *regexp.Regexp
}{
	{"CWE-416", regexp.MustCompile(`use.after.(free|return|scope)`)},
	{"CWE-415", regexp.MustCompile(`double.free`)},
	{"CWE-190", regexp.MustCompile(`integer.(over|under)flow`)},
	{"CWE-125", regexp.MustCompile(`(overflow|underflow|unknown|bounds).read|over-?read`)},
	{"CWE-787", regexp.MustCompile(`(overflow|underflow|unknown|bounds).write|(buffer|heap).(over|under)(flow|run)`)},
	{"CWE-476", regexp.MustCompile(`null.(pointer.)?deref`)},
	{"CWE-457", regexp.MustCompile(`uninitiali[sz]ed`)},
	{"CWE-369", regexp.MustCompile(`divi\w+.by.zero`)},
	{"CWE-129", regexp.MustCompile(`index.out.of.bounds`)},
	{"CWE-674", regexp.MustCompile(`stack.(overflow|exhaustion)|recursion`)},
	{"CWE-835", regexp.MustCompile(`(infinite|endless) loop`)},
	{"CWE-401", regexp.MustCompile(`(memory|direct).leak`)},
	{"CWE-617", regexp.MustCompile(`\bassert`)},
}

// repository reduces the spellings of one repository's address to one.
func repository(address string) string {
	_, address, _ = strings.Cut(strings.ToLower(webURL(address)), "://")
	return strings.TrimSuffix(strings.TrimRight(address[strings.LastIndexAny(address, "@")+1:], "/"), ".git")
}

// project reduces a package's name or a repository's address to what a target would be called.
func project(name string) string {
	name = path.Base(majorSuffix.ReplaceAllString(strings.TrimRight(strings.ToLower(name), "/"), ""))
	return strings.TrimPrefix(strings.TrimSuffix(name[strings.LastIndex(name, ":")+1:], ".git"), "lib")
}

func parseAdvisory(content []byte) (a advisory, err error) {
	var e osvEntry[json.RawMessage]
	if err := decode(content, &e); err != nil {
		return a, err
	}
	if a.ID = strings.TrimLeft(notInAnID.ReplaceAllString(e.ID, "-"), "._-"); a.ID == "" || len(a.ID) > 128 {
		return a, errors.New("it has no usable id")
	}
	for _, field := range []struct {
		name, text string
		to         *time.Time
	}{{"modified", e.Modified, &a.Modified}, {"published", e.Published, &a.Published}, {"withdrawn", e.Withdrawn, &a.Withdrawn}} {
		if field.text == "" {
			continue
		}
		t, ok := record.ParseTime(field.text)
		if !ok {
			return a, fmt.Errorf("%s: %s is %q, not a time such as 2030-01-31T08:00:00Z", a.ID, field.name, field.text)
		}
		*field.to = t.UTC().Truncate(time.Second)
	}
	a.Title, a.details = prose.Clip(cmp.Or(prose.Line(e.Summary), prose.Line(e.Details), a.ID), 200), prose.Clip(prose.Text(strings.ReplaceAll(e.Details, "\r\n", "\n")), 64<<10)
	a.Aliases = append([]string{e.ID}, e.Aliases...)
	if len(e.Upstream) == 1 { // a distribution's entry for one bug; with several, it is none of them
		a.Aliases = append(a.Aliases, e.Upstream...)
	}
	a.Aliases = slices.DeleteFunc(a.Aliases, func(id string) bool { return id == a.ID })
	a.take(e)
	return a, nil
}

func (a *advisory) take(e osvEntry[json.RawMessage]) {
	severities := e.Severity
	a.specific(e.Database)
	for _, affected := range e.Affected {
		a.projects, severities = append(a.projects, affected.Package.Name), append(severities, affected.Severity...)
		a.specific(affected.Database)
		a.specific(affected.Ecosystem)
		for _, r := range affected.Ranges {
			a.projects = append(a.projects, r.Repo)
			for _, event := range r.Events {
				if r.Type == "GIT" && commitHash.MatchString(event.Fixed) {
					a.Fixes = append(a.Fixes, event.Fixed)
				}
			}
		}
	}
	for _, ref := range e.References {
		a.References = append(a.References, ref.URL)
		if m := commitURL.FindStringSubmatch(ref.URL); m != nil && (ref.Type == "FIX" || ref.Type == "WEB") {
			a.Fixes = append(a.Fixes, m[1])
		}
		if ref.Type == "PACKAGE" {
			a.projects = append(a.projects, ref.URL)
		}
	}
	for _, s := range slices.Backward(severities) {
		a.grade(s.Score)
	}
	a.projects = tidy(a.projects)
	for i, name := range a.projects {
		a.projects[i] = project(name)
	}
}

// grade lets a score overrule a word. The base scores of CVSS 3.0 and 3.1 fall in the same bands.
func (a *advisory) grade(said string) {
	if score, err := disclosure.Score(strings.Replace(said, "CVSS:3.0/", "CVSS:3.1/", 1)); err == nil {
		if a.Severity, a.CVSS = disclosure.Grade(score), said; strings.HasPrefix(said, "CVSS:3.0/") {
			a.CVSS = ""
		}
	} else if grade, ok := record.Choose(strings.NewReplacer("moderate", "medium", "important", "high").Replace(strings.ToLower(said)), record.Severities); ok {
		a.Severity = cmp.Or(a.Severity, grade)
	}
}

// specific reads what a database adds to an entry. Each nests it differently, but the keys agree.
func (a *advisory) specific(raw json.RawMessage) {
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for _, k := range slices.Sorted(maps.Keys(v)) {
				walk(strings.ToLower(k), v[k])
			}
		case []any:
			for _, item := range v {
				walk(key, item)
			}
		case string:
			switch key {
			case "function", "functions", "affected_functions", "symbols":
				a.Functions = append(a.Functions, v)
			case "file":
				a.Files = append(a.Files, v)
			case "severity":
				a.grade(v)
			case "package", "target":
				a.projects = append(a.projects, v)
			case "cwe", "cwes", "cwe_ids", "cweid", "id":
				a.CWEs = append(a.CWEs, cwesIn(v)...)
			}
		}
	}
	var value any
	_ = json.Unmarshal(raw, &value) // it parsed with its entry, or is absent
	walk("", value)
}

// mine reads the prose for what the fields left out. It costs too much to do for a whole download.
func (a *advisory) mine() {
	text := a.Title + "\n" + a.details
	for _, m := range functionInText.FindAllStringSubmatch(text, -1) {
		if name := strings.Trim(m[1]+m[2]+m[3], ":"); m[4] == "" && (m[2] == "" || len(name) > 3) {
			a.Functions = append(a.Functions, name)
		}
	}
	if m := crashState.FindStringSubmatch(text); m != nil {
		a.Functions = append(a.Functions, strings.Fields(m[1])...)
	}
	a.Files = append(a.Files, fileInText.FindAllString(text, -1)...)
	if len(a.CWEs) == 0 {
		a.CWEs = cwesIn(text)
	}
	text = strings.ToLower(text)
	for _, w := range weaknesses {
		if len(a.CWEs) == 0 && w.words.MatchString(text) {
			a.CWEs = []string{w.cwe}
		}
	}
}

// tidy drops blanks and repeats, and keeps a record short.
func tidy(items []string) (kept []string) {
	for _, item := range items {
		if item = prose.Line(item); item != "" && len(item) < 500 && len(kept) < 100 && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
