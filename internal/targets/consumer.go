package targets

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// SetConsumer adds a consumer, or replaces the one of that name. Files are an outside program's source.
func SetConsumer(ctx context.Context, w *workspace.Workspace, target string, c record.Consumer, files map[string][]byte) error {
	if err := CheckName(c.Name); err != nil {
		return err
	}
	doc, err := w.Target(target)
	if err != nil {
		return err
	}
	same := func(other record.Consumer) bool { return other.Name == c.Name }
	c.Sources = slices.Sorted(maps.Keys(files))
	switch i := slices.IndexFunc(doc.Value.Consumers, same); {
	case c.Tool != "" && len(files) > 0, c.Tool == "" && len(files) == 0 && i < 0:
		return failure.Input("a consumer is either one of the target's tools or an outside program").Hint("give --tool FILE or --source FILE")
	case c.Tool != "":
		tree, err := w.Tree(ctx, doc.Value)
		if err != nil {
			return err
		}
		if _, ok := tree.File(c.Tool); !ok || !toolchain.IsDriverName(c.Tool) {
			return failure.Input("%s is not a C or C++ file of %s", c.Tool, target).Hint("name the file that holds the tool's main, from the source's root")
		}
	case len(files) == 0: // only the arguments change
		old := doc.Value.Consumers[i]
		c.Tool, c.Sources = old.Tool, old.Sources
		if c.Version == "" {
			c.Version = old.Version
		}
	}
	for name, content := range files {
		if err := w.WriteFile(workspace.ConsumerDir(target, c.Name)+"/"+name, content); err != nil {
			return err
		}
	}
	_, err = workspace.Update(w, doc.Path, func(t *record.Target) { t.Consumers = put(t.Consumers, c, same) })
	return err
}

// SetPlatform names a stock program, by name or by path. Only its name goes into the record.
func SetPlatform(w *workspace.Workspace, target string, p record.Platform) (record.Platform, error) {
	if strings.Contains(p.Program, "/") {
		if _, err := exec.LookPath(p.Program); err != nil {
			return p, failure.Input("%s is not a program", p.Program)
		}
		if err := w.Config.RememberProgram(p.Program); err != nil {
			return p, err
		}
		p.Program = filepath.Base(p.Program)
	} else if _, err := w.Config.FindProgram(p.Program); err != nil {
		return p, failure.Input("%w", err)
	}
	p.Signal = "SIG" + strings.TrimPrefix(strings.ToUpper(p.Signal), "SIG")
	_, err := workspace.Update(w, workspace.TargetPath(target), func(t *record.Target) {
		t.Platforms = put(t.Platforms, p, func(other record.Platform) bool { return other.Program == p.Program })
	})
	return p, err
}

func put[T any](list []T, item T, same func(T) bool) []T {
	if i := slices.IndexFunc(list, same); i >= 0 {
		list[i] = item
		return list
	}
	return append(list, item)
}
