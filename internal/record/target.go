package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"anvil/internal/source"
)

// Target is one library or application under study.
type Target struct {
	Format        int          `json:"format"`
	Name          string       `json:"name"`
	Status        TargetStatus `json:"status"`
	Priority      Priority     `json:"priority,omitempty"`
	Source        string       `json:"source"`
	Pin           source.Pin   `json:"pin"`
	MappedAt      source.Pin   `json:"mapped_at,omitzero"`
	Depends       Depends      `json:"depends,omitzero"`
	Build         Build        `json:"build,omitzero"`
	PublicHeaders []string     `json:"public_headers,omitempty"`
	Consumers     []Consumer   `json:"consumers,omitempty"`
	Proposed      Proposed     `json:"proposed,omitzero"`
	Platforms     []Platform   `json:"platforms,omitempty"`
	AttackSurface []Surface    `json:"attack_surface,omitempty"`
	Policy        Policy       `json:"policy,omitzero"`
	Modules       []Module     `json:"modules,omitempty"`
}

// TargetStatus says whether a target is worked on.
type TargetStatus string

// Active is the only status that `run --all` and the ranking take.
const Active TargetStatus = "active"

// Priority is high, normal or low.
type Priority string

// Weight is a target's share of a run, beside one of normal priority.
func (p Priority) Weight() float64 {
	return cmp.Or(map[Priority]float64{"high": 3, "low": 1.0 / 3}[p], 1)
}

// Depends lists what a build needs besides the target's own source.
type Depends struct {
	Packages []string `json:"packages,omitempty"`
	Targets  []string `json:"targets,omitempty"`
}

// Build says how a target is compiled and tested.
type Build struct {
	System  string   `json:"system,omitempty"`
	Recipe  string   `json:"recipe,omitempty"`
	Test    string   `json:"test,omitempty"`
	Configs []Config `json:"configs,omitempty"`
	// ChangedIn names the research session in which an agent changed all this, until a person accepts it.
	ChangedIn string `json:"changed_in,omitempty"`
}

// Config is a named way to build a target.
type Config struct {
	Name    string `json:"name"`
	Options string `json:"options,omitempty"`
	CFlags  string `json:"cflags,omitempty"`
	Recipe  string `json:"recipe,omitempty"`
}

// DefaultConfig names the configuration that every target has.
const DefaultConfig = "default"

// ConfigNames lists the configurations, the default first.
func (b Build) ConfigNames() []string {
	names := []string{DefaultConfig}
	for _, c := range b.Configs {
		if c.Name != DefaultConfig {
			names = append(names, c.Name)
		}
	}
	return names
}

// Config returns the named configuration with its recipe filled in.
func (b Build) Config(name string) (Config, bool) {
	name = cmp.Or(name, DefaultConfig)
	for _, c := range b.Configs {
		if c.Name == name {
			c.Recipe = cmp.Or(c.Recipe, b.Recipe)
			return c, true
		}
	}
	return Config{Name: name, Recipe: b.Recipe}, name == DefaultConfig
}

// Consumer is a program that uses the target as its users do.
type Consumer struct {
	Name    string   `json:"name"`
	Tool    string   `json:"tool,omitempty"`
	Sources []string `json:"sources,omitempty"`
	Version string   `json:"version,omitempty"`
	Args    []string `json:"args,omitempty"`
}

// Proposed is what an agent would add to a target. None of it counts until a person accepts it.
type Proposed struct {
	PublicHeaders []string   `json:"public_headers,omitempty"`
	Consumers     []Consumer `json:"consumers,omitempty"`
}

// Platform is a stock program, named by a person, that should die on an input.
type Platform struct {
	Program string   `json:"program"`
	Args    []string `json:"args,omitempty"`
	Signal  string   `json:"signal"`
}

// InputArg stands for the input's path in arguments. Without it the input is standard input.
const InputArg = "{input}"

// Surface is one way in for untrusted data.
type Surface struct {
	Name      string   `json:"name"`
	Functions []string `json:"functions,omitempty"`
	Note      string   `json:"note,omitempty"`
}

// Policy is what the maintainers say about security reports.
type Policy struct {
	File    string `json:"file,omitempty"`
	Contact string `json:"contact,omitempty"`
	Notes   string `json:"notes,omitempty"`
}

// Module is a part of the tree that one sitting can cover.
type Module struct {
	Name       string   `json:"name"`
	OutOfScope string   `json:"out_of_scope,omitempty"`
	Vendored   bool     `json:"vendored,omitempty"`
	Patterns   []string `json:"patterns,omitempty"`
	Note       string   `json:"note,omitempty"`
	Paths      []string `json:"paths"`
}

// InScope reports whether the module is ranked and worked on.
func (m Module) InScope() bool { return m.OutOfScope == "" }

// PathEntry locates one entry of a module's paths.
type PathEntry struct{ Module, Path int }

// Owners answers which modules claim a file, in time that does not grow with the map.
type Owners struct {
	modules []Module
	literal map[string][]PathEntry
	globs   []PathEntry
}

// NewOwners indexes a map. An entry is a file, a folder with all below it, or a glob.
func NewOwners(modules []Module) *Owners {
	o := &Owners{modules: modules, literal: map[string][]PathEntry{}}
	for m, module := range modules {
		for p, path := range module.Paths {
			key := strings.TrimSuffix(strings.TrimPrefix(path, "./"), "/")
			o.literal[key] = append(o.literal[key], PathEntry{m, p})
			if strings.Contains(path, "*") {
				o.globs = append(o.globs, PathEntry{m, p})
			}
		}
	}
	return o
}

// Claims lists every entry that matches file.
func (o *Owners) Claims(file string) []PathEntry {
	var claims []PathEntry
	for end := len(file); end > 0; end = strings.LastIndexByte(file[:end], '/') {
		claims = append(claims, o.literal[file[:end]]...)
	}
	for _, g := range o.globs {
		if doublestar.MatchUnvalidated(strings.TrimPrefix(o.modules[g.Module].Paths[g.Path], "./"), file) {
			claims = append(claims, g)
		}
	}
	return claims
}

// Of returns the module that holds file.
func (o *Owners) Of(file string) (Module, bool) {
	claims := o.Claims(file)
	if len(claims) == 0 {
		return Module{}, false
	}
	return o.modules[claims[0].Module], true
}

// Files groups a tree's files by module name.
func (o *Owners) Files(tree *source.Tree) map[string][]source.File {
	files := make(map[string][]source.File, len(o.modules))
	for _, f := range tree.Files {
		if m, ok := o.Of(f.Path); ok {
			files[m.Name] = append(files[m.Name], f)
		}
	}
	return files
}

// Matches reports whether an entry, as in a module's paths, names any file of the tree.
func Matches(entry string, tree *source.Tree) bool {
	if _, ok := tree.File(entry); ok {
		return true
	}
	owners := NewOwners([]Module{{Paths: []string{entry}}})
	return slices.ContainsFunc(tree.Files, func(f source.File) bool { return len(owners.Claims(f.Path)) > 0 })
}
