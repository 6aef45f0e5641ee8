// Package config holds what belongs to the user and never to a workspace:
// sandbox settings, the signing key, and the workspaces where anvil may run things.
package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"anvil/internal/failure"
	"anvil/internal/sandbox"
)

// Config is the user's config directory.
type Config struct {
	Dir     string  `yaml:"-"`
	Sandbox Sandbox `yaml:"sandbox"`
	Agents  `yaml:",inline"`
}

// Sandbox overrides the sandbox's default limits.
type Sandbox struct {
	Time      time.Duration `yaml:"time"`
	MemoryMB  uint32        `yaml:"memory_mb"`
	DiskMB    uint32        `yaml:"disk_mb"`
	Processes uint16        `yaml:"processes"`
	ReadOnly  []string      `yaml:"read_only"`
}

// Options returns the settings in the sandbox's own terms.
func (s Sandbox) Options() sandbox.Options {
	return sandbox.Options{ReadOnly: s.ReadOnly, Limits: sandbox.Limits{
		Time: s.Time, Memory: int64(s.MemoryMB) << 20, Disk: int64(s.DiskMB) << 20, Processes: int(s.Processes),
	}}
}

// goWords are the parts of a decoder's error that speak of this program and not of the file.
var goWords = regexp.MustCompile(`yaml: (unmarshal errors:\s*)?| in type \S+|!!\w+ `)

// Load reads config.yaml, which need not exist.
func Load() (*Config, error) {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, failure.Blocked("no config directory: %w", err).Hint("set XDG_CONFIG_HOME")
		}
		base = filepath.Join(home, ".config")
	}
	c := &Config{Dir: filepath.Join(base, "anvil")}
	path := c.File()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	dec := yaml.NewDecoder(bytes.NewReader(text))
	dec.KnownFields(true)
	if err := dec.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return nil, failure.Input("%s: %s", path, goWords.ReplaceAllString(strings.ReplaceAll(err.Error(), "time.Duration", "a time such as 30m"), ""))
	}
	if problems := c.problems(); len(problems) > 0 {
		return nil, failure.Input("%s: %s", path, strings.Join(problems, "; "))
	}
	return c, nil
}

// File is the path of config.yaml.
func (c *Config) File() string { return filepath.Join(c.Dir, "config.yaml") }

// FindProgram looks among the programs that the user has named, and then on PATH.
func (c *Config) FindProgram(name string) (string, error) {
	found, err := exec.LookPath(filepath.Join(c.Dir, "programs", name))
	if err != nil {
		if found, err = exec.LookPath(name); err != nil {
			return "", failure.Blocked("the program %s is not on PATH", name)
		}
	}
	return filepath.EvalSymlinks(found)
}

// RememberProgram keeps where a program is, since records hold only its name.
func (c *Config) RememberProgram(path string) error {
	link := filepath.Join(c.Dir, "programs", filepath.Base(path))
	if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	_ = os.Remove(link)
	return os.Symlink(path, link)
}

func (c *Config) trustFile() string { return filepath.Join(c.Dir, "workspaces") }

// Trusts reports whether anvil may run things in the workspace at root.
func (c *Config) Trusts(root string) bool {
	text, err := os.ReadFile(c.trustFile())
	return err == nil && slices.Contains(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), root)
}

// Trust adds root to the list.
func (c *Config) Trust(root string) error {
	if strings.ContainsAny(root, "\r\n") {
		return failure.Input("the workspace's path %q holds a line break", root)
	}
	if c.Trusts(root) {
		return nil
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(c.trustFile(), os.O_APPEND|os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if text, _ := io.ReadAll(f); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		root = "\n" + root
	}
	_, err = f.WriteString(root + "\n")
	return errors.Join(err, f.Close())
}
