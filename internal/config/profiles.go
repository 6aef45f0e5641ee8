package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"anvil/internal/failure"
)

// The back ends. Each is also a profile that needs no config.
const (
	Claude    = "claude"
	Codex     = "codex"
	Anthropic = "anthropic"
	OpenAI    = "openai"
)

// The roles, each of which can have a profile of its own.
const (
	BootstrapRole = "bootstrap"
	ResearchRole  = "research"
)

// The dialects of an OpenAI-compatible endpoint.
const (
	Chat      = "chat"
	Responses = "responses"
)

var backends = []string{Claude, Codex, Anthropic, OpenAI}

// Agents is the part of the config that says which models work, and on what terms.
type Agents struct {
	Profiles map[string]Profile `yaml:"profiles"`
	Roles    map[string]string  `yaml:"roles"`
	Limits   Limits             `yaml:"limits"` // for a whole run
}

// Profile is a back end and its settings.
type Profile struct {
	Name          string `yaml:"-"`
	Backend       string `yaml:"backend"`
	Model         string `yaml:"model"`
	Endpoint      string `yaml:"endpoint"`
	APIKey        string `yaml:"api_key"`
	Command       string `yaml:"command"`
	Dialect       string `yaml:"dialect"`
	ContextTokens uint32 `yaml:"context_tokens"`
	Price         *Price `yaml:"price"`
	Limits        Limits `yaml:"limits"` // for one job
}

// Price is in dollars per million tokens. Pointers keep "free" apart from "not said".
type Price struct {
	Input      *float64 `yaml:"input"`
	Cached     *float64 `yaml:"cached"`
	CacheWrite *float64 `yaml:"cache_write"`
	Output     *float64 `yaml:"output"`
}

// Limits are caps on spend. A field that is left out takes its default.
type Limits struct {
	USD    float64       `yaml:"usd"`
	Tokens int64         `yaml:"tokens"`
	Turns  int           `yaml:"turns"`
	Time   time.Duration `yaml:"time"`
}

// UnmarshalYAML refuses a zero, which would otherwise pass for a cap that was left out.
func (l *Limits) UnmarshalYAML(decode func(any) error) error {
	type plain Limits
	stated := plain{USD: 1, Tokens: 1, Turns: 1, Time: 1}
	if err := decode(&stated); err != nil {
		return err
	}
	if !isAmount(stated.USD) || stated.USD == 0 || stated.Tokens <= 0 || stated.Turns <= 0 || stated.Time <= 0 {
		return errors.New("each of the limits must be finite and above zero")
	}
	return decode((*plain)(l))
}

// Profile returns the settings for a role: the profile that `roles` gives it, or else the one named.
// Variables are expanded only now, so that an unset one in another profile does no harm.
func (c *Config) Profile(name, role string) (Profile, error) {
	if !c.has(name) {
		return Profile{}, failure.Input("there is no agent called %q", name).Hint("choose builtin, %s", strings.Join(c.names(), ", "))
	}
	name = cmp.Or(c.Roles[role], name)
	p := c.Profiles[name]
	p.Name, p.Backend = name, cmp.Or(p.Backend, name)
	var unset []string
	variable := regexp.MustCompile(`\$\{\w+\}`)
	for _, field := range []*string{&p.Model, &p.Endpoint, &p.APIKey, &p.Command} {
		*field = strings.TrimSpace(variable.ReplaceAllStringFunc(*field, func(ref string) string {
			value := os.Getenv(ref[2 : len(ref)-1])
			if value == "" {
				unset = append(unset, ref)
			}
			return value
		}))
	}
	if len(unset) > 0 {
		return Profile{}, failure.Blocked("the profile %s needs %s, which is not set", name, strings.Join(unset, " and ")).Hint("export it, or edit %s", c.File())
	}
	return p, nil
}

func (a Agents) names() []string {
	names := slices.AppendSeq(slices.Clone(backends), maps.Keys(a.Profiles))
	slices.Sort(names)
	return slices.Compact(names)
}

func (a Agents) has(name string) bool { return slices.Contains(a.names(), name) }

// problems lists everything that is wrong, each under its field's path.
func (a Agents) problems() []string {
	var found []string
	for name, p := range a.Profiles {
		found = append(found, p.problems(name)...)
	}
	for role, name := range a.Roles {
		if !slices.Contains([]string{BootstrapRole, ResearchRole}, role) {
			found = append(found, "roles."+role+" is not a role; the roles are "+BootstrapRole+" and "+ResearchRole)
		}
		if !a.has(name) {
			found = append(found, "roles."+role+" names the profile \""+name+"\", which does not exist")
		}
	}
	slices.Sort(found)
	return found
}

func (p Profile) problems(name string) (found []string) {
	path := "profiles." + name
	check := func(bad bool, text string) {
		if bad {
			found = append(found, path+text)
		}
	}
	backend := cmp.Or(p.Backend, name)
	cli := backend == Claude || backend == Codex
	check(name == "builtin", " takes the name of the worker that has no model")
	check(!slices.Contains(backends, backend), ".backend must be one of "+strings.Join(backends, ", "))
	check(p.Command != "" && !cli, ".command is for claude and codex only")
	check(p.ContextTokens != 0 && cli, ".context_tokens is for anthropic and openai only")
	check(p.ContextTokens != 0 && p.ContextTokens < 4096, ".context_tokens must be at least 4096")
	check(p.Dialect != "" && backend != OpenAI, ".dialect is for openai only")
	check(!slices.Contains([]string{"", Chat, Responses}, p.Dialect), ".dialect must be chat or responses")
	if price := p.Price; price != nil {
		check(price.Input == nil || price.Output == nil, ".price needs both input and output")
		check(slices.ContainsFunc([]*float64{price.Input, price.Cached, price.CacheWrite, price.Output},
			func(rate *float64) bool { return rate != nil && !isAmount(*rate) }), ".price must be finite and not negative")
	}
	return found
}

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }
