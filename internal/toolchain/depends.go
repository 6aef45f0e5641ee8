package toolchain

import (
	"cmp"
	"context"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/sandbox"
	"anvil/internal/workspace"
)

func (b *Build) resolveDependencies(ctx context.Context, dependents []string) error {
	t := b.Target
	for _, name := range t.Depends.Packages {
		version, libraries, err := b.tc.systemPackage(ctx, name)
		if err != nil {
			return err
		}
		if version == "" {
			return failure.Blocked("target %s depends on the package %s, which is not installed", t.Name, name).
				Hint("install it, or mend depends.packages in %s", workspace.TargetPath(t.Name))
		}
		b.Dependencies, b.linked = append(b.Dependencies, name+" "+version), append(b.linked, libraries...)
	}
	dependents = append(slices.Clone(dependents), t.Name)
	for _, name := range t.Depends.Targets {
		if slices.Contains(dependents, name) {
			return failure.Input("targets depend on each other: %s → %s", strings.Join(dependents, " → "), name)
		}
		doc, err := b.tc.ws.Target(name)
		if err != nil {
			return err
		}
		tree, err := b.tc.ws.Tree(ctx, doc.Value)
		if err != nil {
			return err
		}
		dep, err := b.tc.build(ctx, doc.Value, tree, record.DefaultConfig, dependents)
		if err != nil {
			return err
		}
		for _, d := range append([]*Build{dep}, dep.deps...) {
			if !slices.Contains(b.deps, d) {
				b.deps = append(b.deps, d)
				b.Dependencies = append(b.Dependencies, "target "+d.Target.Name+" "+d.Version())
			}
		}
	}
	return nil
}

// Version is the commit that was built, or the start of a plain folder's digest.
func (b *Build) Version() string {
	return cmp.Or(b.Tree.Pin.Rev, b.Tree.Pin.Short())
}

// systemPackage asks pkg-config, then the system's package manager. The version is "" if none knows the name.
func (tc *Toolchain) systemPackage(ctx context.Context, name string) (version string, libraries []string, err error) {
	res, err := tc.Box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", `pkg-config --modversion "$0" && pkg-config --libs "$0"`, name}})
	if err != nil {
		return "", nil, err
	}
	if version, libs, _ := strings.Cut(string(res.Stdout), "\n"); res.OK() {
		_, libraries = readCall(false, "/", strings.Fields(libs))
		return version, libraries, nil
	}
	// The package databases are outside the sandbox. The schema allows only a plain name here.
	for _, query := range [][]string{
		{"dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}\n", "--", name},
		{"rpm", "--query", "--queryformat=installed %{EVR}\n", "--", name},
	} {
		out, _ := exec.CommandContext(ctx, query[0], query[1:]...).Output()
		if fields := strings.Fields(string(out)); len(fields) > 1 && fields[0] == "installed" {
			return fields[1], nil, nil
		}
	}
	return "", nil, ctx.Err()
}

// linkable keeps the libraries that the system has: not the build's own, nor those of failed probes.
func (b *Build) linkable(ctx context.Context, libraries []string) ([]string, error) {
	slices.Sort(libraries)
	var dirs, names []string
	for _, l := range slices.Compact(libraries) {
		switch {
		case strings.HasPrefix(l, "-L/deps") || l == "-lc" || l == "-lgcc" || strings.HasSuffix(l, "san"):
		case strings.HasPrefix(l, "-L"):
			dirs = append(dirs, l)
		default:
			names = append(names, l)
		}
	}
	const script = `for l; do if clang -shared -nostdlib $0 "$l" -o /tmp/probe 2>/dev/null; then printf '%s\n' "$l"; fi; done`
	res, err := b.tc.run(ctx, "looking for system libraries", sandbox.Command{Args: append([]string{"sh", "-c", script, strings.Join(dirs, " ")}, names...)})
	return append(dirs, strings.Fields(string(res.Stdout))...), err
}

func architecture() string {
	return strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
}
