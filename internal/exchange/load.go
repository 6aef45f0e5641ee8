package exchange

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"anvil/internal/failure"
)

// The limits of one import.
const (
	mostFileBytes  = 256 << 20
	mostTotalBytes = 2 << 30
	mostImported   = 100_000 // SARIF results
	mostAdvisories = 250_000
)

// input is one kind or the other.
type input struct {
	runs       []sarifRun[bag]
	advisories []advisory
}

var errNeither = errors.New("it is neither a SARIF log nor OSV advisories")

func load(ctx context.Context, name string, r *Result) (in input, err error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		root, err := os.OpenRoot(name)
		if err != nil {
			return in, failure.Input("%w", err)
		}
		defer root.Close()
		return loadMany(ctx, root.FS(), name, r)
	}
	f, err := os.Open(name)
	if err != nil {
		return in, failure.Input("%w", err)
	}
	defer f.Close()
	if strings.EqualFold(path.Ext(name), ".zip") {
		archive, err := zip.OpenReader(name)
		if err != nil {
			return in, failure.Input("%s: %w", name, err)
		}
		defer archive.Close()
		return loadMany(ctx, archive, name, r)
	}
	content, err := readText(f)
	if err == nil {
		in, err = parse(name, content, r)
	}
	if err != nil {
		return in, failure.Input("%s: %w", name, err)
	}
	return in, nil
}

func readText(f fs.File) ([]byte, error) {
	tooLarge := fmt.Errorf("it is over the limit of %d MiB", mostFileBytes>>20)
	if info, err := f.Stat(); err == nil && info.Size() > mostFileBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), mostFileBytes+1))
	if len(content) > mostFileBytes {
		return nil, tooLarge
	}
	return content, err
}

// loadMany takes the advisories of a folder or a zip. Databases keep other files beside them.
func loadMany(ctx context.Context, files fs.FS, name string, r *Result) (all input, err error) {
	total := 0
	err = fs.WalkDir(files, ".", func(file string, e fs.DirEntry, err error) error {
		hidden := file != "." && strings.HasPrefix(path.Base(file), ".")
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case hidden && e.IsDir():
			return fs.SkipDir
		case hidden || !e.Type().IsRegular() || !slices.Contains([]string{".json", ".yaml", ".yml", ".sarif"}, strings.ToLower(path.Ext(file))):
			return nil
		}
		var content []byte
		var in input
		f, err := files.Open(file)
		if err == nil {
			content, err = readText(f)
			f.Close()
		}
		if err == nil {
			in, err = parse(file, content, r)
		}
		switch {
		case in.runs != nil:
			return fmt.Errorf("%s is a SARIF log, and those are imported one at a time", file)
		case errors.Is(err, errNeither):
			r.Read++
			r.skip("not OSV", file)
		case err != nil:
			r.Read++
			r.skip(unreadable, file+": "+err.Error())
		}
		all.advisories = append(all.advisories, in.advisories...)
		if total += len(content); total > mostTotalBytes || r.Read > mostAdvisories {
			return fmt.Errorf("it is over the limit of %d advisories or %d GiB", mostAdvisories, mostTotalBytes>>30)
		}
		return nil
	})
	if err == nil && len(all.advisories) == 0 && r.Err() == nil {
		err = errors.New("it holds no OSV advisory")
	}
	if err != nil {
		return all, failure.Input("%s: %w", name, err)
	}
	return all, nil
}

// parse tells the format from the content: a log, an advisory, a list of them, or osv.dev's answer to a query.
func parse(name string, content []byte, r *Result) (in input, err error) {
	if ext := strings.ToLower(path.Ext(name)); ext == ".yaml" || ext == ".yml" {
		if content, err = yamlToJSON(content); err != nil {
			return in, err
		}
	}
	var top struct {
		Version  json.RawMessage   `json:"version"`
		Runs     json.RawMessage   `json:"runs"`
		ID       json.RawMessage   `json:"id"`
		Modified json.RawMessage   `json:"modified"`
		Affected json.RawMessage   `json:"affected"`
		Vulns    []json.RawMessage `json:"vulns"`
	}
	trimmed := bytes.TrimSpace(content)
	switch {
	case len(trimmed) == 0:
		return in, errors.New("it is empty")
	case trimmed[0] == '[':
		err = decode(content, &top.Vulns)
	default:
		err = decode(content, &top)
	}
	switch {
	case err != nil:
		return in, err
	case top.Runs != nil:
		return parseLog(content, string(top.Version))
	case top.ID != nil && (top.Modified != nil || top.Affected != nil):
		a, err := parseAdvisory(content)
		if err == nil {
			r.Read, in.advisories = r.Read+1, []advisory{a}
		}
		return in, err
	case top.Vulns == nil, len(top.Vulns) > 0 && !slices.ContainsFunc(top.Vulns, func(v json.RawMessage) bool { return bytes.Contains(v, []byte(`"id"`)) }):
		return in, errNeither
	case len(top.Vulns) > mostAdvisories:
		return in, fmt.Errorf("it is over the limit of %d advisories", mostAdvisories)
	}
	for i, entry := range top.Vulns {
		r.Read++
		if a, err := parseAdvisory(entry); err != nil {
			r.skip(unreadable, fmt.Sprintf("%s, entry %d: %v", path.Base(name), i+1, err))
		} else {
			in.advisories = append(in.advisories, a)
		}
	}
	return in, nil
}

func parseLog(content []byte, version string) (in input, err error) {
	if !strings.HasPrefix(version, `"2.1.`) {
		return in, fmt.Errorf("anvil reads SARIF 2.1.0, and this log's version is %.20s", cmp.Or(version, "missing"))
	}
	var log sarifLog[bag]
	if err := decode(content, &log); err != nil {
		return in, err
	}
	results := 0
	for _, run := range log.Runs {
		results += len(run.Results)
	}
	switch {
	case log.Runs == nil:
		return in, errors.New("the log holds no run, so the tool did not get as far as results")
	case results > mostImported:
		return in, fmt.Errorf("its %d results are over the limit of %d", results, mostImported)
	}
	return input{runs: log.Runs}, nil
}

// decode says where the JSON is wrong, in the file's terms and not Go's.
func decode(content []byte, v any) error {
	err := json.Unmarshal(content, v)
	line := func(offset int64) int { return 1 + bytes.Count(content[:min(int(offset), len(content))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errNeither
		}
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(wrong.Offset), wrong.Field, wrong.Value)
	}
	return err
}

// yamlToJSON keeps every value as the text that was typed, since a hash may look like a number.
func yamlToJSON(content []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(content, &root); err != nil {
		return nil, err
	}
	var asText func(n *yaml.Node)
	asText = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && n.Tag != "!!null" {
			n.Tag = "!!str"
		}
		for _, child := range n.Content {
			asText(child)
		}
	}
	asText(&root)
	var value any
	if err := root.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
