package history

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"anvil/internal/failure"
)

const maxIncludeDepth = 10 // as in git

// config holds the last value of each plain "section.key" of git's configuration.
type config struct {
	values map[string]string
	gitDir string
	branch string
}

func (r *Repo) newConfig() *config {
	return &config{values: map[string]string{}, gitDir: r.own}
}

// userConfig reads every scope, in git's order of precedence.
func (r *Repo) userConfig(branch string) (*config, error) {
	var files []string
	if off, _ := strconv.ParseBool(os.Getenv("GIT_CONFIG_NOSYSTEM")); !off {
		files = append(files, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		files = append(files, global)
	} else {
		files = append(files, cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config")+"/git/config", "~/.gitconfig")
	}
	files = append(files, filepath.Join(r.common, "config"), filepath.Join(r.own, "config.worktree"))
	c := r.newConfig()
	c.branch = branch
	for _, file := range files {
		if err := c.load(expandHome(file), 0); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *config) load(file string, depth int) error {
	data, err := os.ReadFile(file)
	if os.IsPermission(err) {
		return nil // git, too, passes over the configuration of a home that is not ours
	} else if err != nil {
		return ignoreMissing(err)
	}
	if depth > maxIncludeDepth {
		return failure.Input("git's configuration includes itself through %s", file)
	}
	settings, err := parseConfig(string(data))
	if err != nil {
		return failure.Input("cannot read git's configuration in %s: %w", file, err)
	}
	dir := filepath.Dir(file)
	for _, s := range settings {
		name := s.section + "." + s.key
		if name == "include.path" || name == "includeif.path" && c.holds(s.subsection, dir) {
			if err := c.load(resolve(dir, expandHome(s.value)), depth+1); err != nil {
				return err
			}
		} else if s.subsection == "" {
			c.values[name] = s.value
		}
	}
	return nil
}

// holds decides an includeIf condition found in a file in dir.
func (c *config) holds(condition, dir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if kind == "onbranch" {
		return doublestar.MatchUnvalidated(pattern, c.branch)
	}
	if pattern = expandHome(pattern); strings.HasPrefix(pattern, "./") {
		pattern = dir + pattern[1:]
	} else if !filepath.IsAbs(pattern) {
		pattern = "/**/" + pattern
	}
	if kind == "gitdir/i" {
		return doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(c.gitDir))
	}
	return kind == "gitdir" && doublestar.MatchUnvalidated(pattern, c.gitDir)
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}
