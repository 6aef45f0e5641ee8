package sitting

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/sandbox"
	"anvil/internal/source"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// What goes into git stays small.
const (
	largestKept = 256 << 10
	mostKept    = 200
)

var plainName = regexp.MustCompile(`^\w[\w.+-]{0,99}$`)

// scratch is the worker's own folder. It lasts between sessions, but is only a cache.
func (s *Sitting) scratch() (string, error) {
	dir := s.WS.Cache("scratch", s.Name)
	return dir, os.MkdirAll(dir, 0o700)
}

// kept maps harnesses/NAME and seeds/NAME to the workspace. It is "" for any other path.
func (s *Sitting) kept(name string) string {
	dir, base := path.Split(name)
	folder := map[string]string{"harnesses/": workspace.HarnessesDir(s.Name), "seeds/": workspace.SeedsDir(s.Name)}[dir]
	if folder == "" || !plainName.MatchString(base) {
		return ""
	}
	return folder + "/" + base
}

func inScratch(name string) (string, bool) {
	rel, ok := strings.CutPrefix(strings.TrimPrefix(name, "/"), "scratch/")
	return rel, ok && filepath.IsLocal(rel)
}

const writablePlaces = "use scratch/NAME, harnesses/NAME.c (or .cc) or seeds/NAME"

// Write stores a file in the scratch folder, or keeps it as one of the target's harnesses or seeds.
func (s *Sitting) Write(name string, content []byte) (string, error) {
	if rel, ok := inScratch(name); ok {
		dir, err := s.scratch()
		if err != nil {
			return "", err
		}
		// The worker's shell may have left links and pipes here.
		root, err := os.OpenRoot(dir)
		if err != nil {
			return "", err
		}
		defer root.Close()
		_ = root.Remove(rel)
		if err = root.MkdirAll(path.Dir(rel), 0o755); err == nil {
			err = root.WriteFile(rel, content, 0o644)
		}
		if err != nil {
			return "", failure.Input("%w", err)
		}
		return fmt.Sprintf("Wrote %s; the shell sees it as /scratch/%s.", prose.Count(len(content), "byte"), rel), nil
	}
	file, harness := s.kept(name), strings.HasPrefix(name, "harnesses/")
	entries, _ := s.WS.Entries(path.Dir(file))
	switch {
	case file == "":
		return "", failure.Input("%q cannot be written", name).Hint(writablePlaces)
	case harness && (!toolchain.IsDriverName(name) || !toolchain.HasFuzzEntry(content)):
		return "", failure.Input("a harness is a .c or .cc file that defines LLVMFuzzerTestOneInput")
	case len(content) > largestKept || len(entries) >= mostKept:
		return "", failure.Input("a target keeps at most %d such files, of at most %d KiB each", mostKept, largestKept>>10)
	}
	if err := s.changed("wrote " + name); err != nil {
		return "", err
	}
	return fmt.Sprintf("Kept %s with the target.", name), s.WS.WriteFile(file, []byte(s.Masker.Known(string(content))))
}

// Load reads a file that the worker wrote, or one of the pinned source.
func (s *Sitting) Load(ctx context.Context, name string) ([]byte, error) {
	if rel, ok := inScratch(name); ok {
		dir, err := s.scratch()
		if err != nil {
			return nil, err
		}
		content, err := sandbox.ReadFile(dir, rel, toolchain.MaxInputSize)
		if err != nil {
			return nil, failure.Input("%s cannot be read: it is missing, too large or not a plain file", name).Hint("make it with write_file or in the shell")
		}
		return append([]byte{}, content...), nil
	}
	if file := s.kept(name); file != "" {
		if content, err := s.WS.ReadFile(file); err == nil {
			return append([]byte{}, content...), nil
		}
	}
	_, tree, err := s.Target(ctx)
	if err != nil {
		return nil, err
	}
	f, err := s.file(tree, name)
	if err != nil {
		// The shell's own name for a file, since it starts in the scratch folder.
		if filepath.IsLocal(name) {
			if content, err := s.Load(ctx, "scratch/"+path.Clean(name)); err == nil {
				return content, nil
			}
		}
		return nil, failure.Input("there is no file %q", prose.Clip(name, 100)).Hint("make it first, with write_file or in the shell, and %s", writablePlaces)
	}
	content, _, err := s.Masker.File(tree, f)
	return append([]byte{}, content...), err
}

// Shell runs a command in the sandbox, beside the read-only source and, if it builds, the library.
func (s *Sitting) Shell(ctx context.Context, command string, limit time.Duration) (string, error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", err
	}
	checker, err := s.Checker(ctx)
	if err != nil {
		return "", err
	}
	root := "/src/" + s.Name
	mounts, env := []sandbox.Mount{{Host: tree.Dir, At: root}}, []string(nil)
	if build, err := checker.TC.Build(ctx, t, tree, ""); err == nil {
		if library, err := build.Library(ctx, toolchain.Release); err == nil {
			mounts, env = library.Shell()
		}
	}
	masks, err := checker.TC.TempDir("masked")
	if err != nil {
		return "", err
	}
	defer sandbox.RemoveAll(masks) //nolint:errcheck // the toolchain's Close removes it too
	covers, err := s.coverSecrets(tree, masks, root)
	if err != nil {
		return "", err
	}
	scratch, err := s.scratch()
	if err != nil {
		return "", err
	}
	mounts = append(append(mounts, covers...), sandbox.Mount{Host: scratch, At: "/scratch", Writable: true})
	res, err := checker.TC.Box.Run(ctx, sandbox.Command{
		Args: []string{"bash", "-c", "exec 2>&1\n" + command}, Dir: "/scratch", Mounts: mounts, Env: append(env, "SOURCE="+root),
		Limits: sandbox.Limits{Time: limit, Output: 4 << 20, Disk: 2 << 30},
	})
	if err != nil {
		return "", err
	}
	ending := "exit " + strconv.Itoa(res.ExitCode)
	if err := res.Err(); err != nil {
		ending = err.Error()
	}
	out := s.Masker.Known(string(res.Stdout) + string(res.Stderr))
	if half := PageSize / 4; len(out) > 2*half {
		out = fmt.Sprintf("%s\n[%d bytes left out; send long output to a file, and look at parts of it]\n%s", out[:half], len(out)-2*half, out[len(out)-half:])
	}
	return prose.Text(out) + "[" + ending + "]", nil
}

// coverSecrets lays a masked copy over each file that holds one, so that no encoding of it gets out.
func (s *Sitting) coverSecrets(tree *source.Tree, dir, root string) (covers []sandbox.Mount, err error) {
	errs, copies := make([]error, len(tree.Files)), make([]string, len(tree.Files))
	workspace.Each(len(tree.Files), func(i int) {
		f := tree.Files[i]
		if f.Binary || f.Link != "" || s.Masker.Clean(f) {
			return
		}
		text, masked, err := s.Masker.File(tree, f)
		if errs[i] = err; masked {
			copies[i] = filepath.Join(dir, strconv.Itoa(i))
			errs[i] = os.WriteFile(copies[i], text, 0o644)
		}
	})
	for i, f := range tree.Files {
		if errs[i] != nil {
			return nil, errs[i]
		}
		if copies[i] != "" {
			covers = append(covers, sandbox.Mount{Host: copies[i], At: root + "/" + f.Path})
		}
	}
	return covers, nil
}
