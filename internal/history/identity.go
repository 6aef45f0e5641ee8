package history

import (
	"cmp"
	"net/mail"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"

	"anvil/internal/failure"
)

// signature names the "author" or the "committer".
func (c *config) signature(role string) (object.Signature, error) {
	env := "GIT_" + strings.ToUpper(role) + "_"
	sig := object.Signature{
		Name:  firstUsable(os.Getenv(env+"NAME"), c.values[role+".name"], c.values["user.name"], "anvil"),
		Email: firstUsable(os.Getenv(env+"EMAIL"), c.values[role+".email"], c.values["user.email"], "anvil@localhost"),
		When:  time.Now(),
	}
	if date := os.Getenv(env + "DATE"); date != "" {
		var ok bool
		if sig.When, ok = parseDate(date); !ok {
			return sig, failure.Input("cannot read the date %q in %sDATE", date, env).
				Hint("write it like 2026-01-31T12:00:00Z, or unset it")
		}
	}
	return sig, nil
}

// delimiters would end a name or an address early in a commit's header.
var delimiters = strings.NewReplacer("<", "", ">", "", "\n", "")

func firstUsable(choices ...string) string {
	for i, choice := range choices {
		choices[i] = strings.TrimSpace(delimiters.Replace(choice))
	}
	return cmp.Or(choices...)
}

// parseDate reads the forms that git documents: its own, RFC 2822 and ISO 8601.
func parseDate(text string) (time.Time, bool) {
	seconds, offset, _ := strings.Cut(strings.TrimPrefix(text, "@"), " ")
	if unix, err := strconv.ParseInt(seconds, 10, 64); err == nil {
		if zone, err := time.Parse("-0700", cmp.Or(offset, "+0000")); err == nil {
			return time.Unix(unix, 0).In(zone.Location()), true
		}
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04:05-0700", "2006-01-02T15:04:05", time.DateTime + " -0700", time.DateTime,
	} {
		if when, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return when, true
		}
	}
	when, err := mail.ParseDate(text)
	return when, err == nil
}
