package source

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
)

var (
	transports = []string{"https", "http", "ssh", "git", "file"}

	// As in git, a colon before any slash makes a URL.
	urlForm = regexp.MustCompile(`^[^/]+:`)
	scpForm = regexp.MustCompile(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\]):[^-:@\s][^@\s]*$`)
	secrets = regexp.MustCompile(`(://)[^/\s]*@|\?\S*`)
)

// Locate turns what the user typed into what a target records as its source:
// a URL, or the absolute path of an existing directory.
func Locate(arg, cwd string) (string, error) {
	const hint = "name a git URL, a checkout or a folder"
	if arg == "" {
		return "", failure.Input("the source is empty").Hint(hint)
	}
	path := arg
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, arg)
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return filepath.Abs(path)
	case err == nil:
		return "", failure.Input("source %s is a file, not a directory", arg).
			Hint("if it is an archive, unpack it and name the folder; otherwise name the folder that holds it")
	case isURL(arg):
		if err := checkURL(arg); err != nil {
			return "", err
		}
		return arg, nil
	case errors.Is(err, fs.ErrNotExist):
		return "", failure.Input("source %s does not exist", path).Hint(hint)
	}
	return "", failure.Input("cannot read the source: %w", err).Hint(hint)
}

func isURL(location string) bool { return urlForm.MatchString(location) }

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var archiveName = regexp.MustCompile(`\.(zip|tgz|tar(\.\w+)?)$`)

// checkURL accepts a URL that is safe both to hand to git and to record.
func checkURL(raw string) error {
	clean, ok := withoutCredentials(raw)
	switch {
	case !ok:
		return failure.Input("the source is not a git URL that anvil accepts").
			Hint("use https://, http://, ssh://, git://, file:// or user@host:path")
	case clean != raw:
		return failure.Input("the source URL holds credentials, which would be committed").
			Hint("use %s with a git credential helper or an ssh key", clean)
	case archiveName.MatchString(raw):
		return failure.Input("source %s is an archive, not a git repository", raw).
			Hint("download and unpack it, then name the folder")
	}
	return nil
}

// withoutCredentials strips whatever may be a secret. It fails for a transport that anvil refuses.
func withoutCredentials(raw string) (string, bool) {
	if !strings.Contains(raw, "://") {
		return raw, scpForm.MatchString(raw)
	}
	u, err := url.Parse(raw)
	if err != nil || !slices.Contains(transports, u.Scheme) || strings.HasPrefix(u.Host, "-") ||
		(u.Host == "" && u.Scheme != "file") {
		return "", false
	}
	// An ssh user name is no secret, but over http a token often stands in its place.
	var user *url.Userinfo
	if u.Scheme == "ssh" && u.User != nil {
		user = url.User(u.User.Username())
	}
	if u.User.String() == user.String() && u.RawQuery == "" {
		return raw, true
	}
	u.User, u.RawQuery = user, ""
	return u.String(), true
}

func isFileURL(raw string) bool { return strings.HasPrefix(strings.ToLower(raw), "file:") }

// networkURL returns raw as a pin may hold it, or "" if it means nothing on another machine.
func networkURL(raw string) string {
	if clean, ok := withoutCredentials(raw); ok && !isFileURL(raw) {
		return clean
	}
	return ""
}

// redact hides the secrets of any URL in a message.
func redact(text string) string { return secrets.ReplaceAllString(text, "$1") }

// submoduleURL resolves a URL from .gitmodules, which the target's author controls.
func submoduleURL(parent, raw string) (string, error) {
	if strings.HasPrefix(raw, "./") || strings.HasPrefix(raw, "../") {
		var root string
		if scheme, rest, ok := strings.Cut(parent, "://"); ok {
			host, _, _ := strings.Cut(rest, "/")
			root = scheme + "://" + host
		} else {
			root = parent[:strings.LastIndex(parent, ":")+1]
		}
		raw = root + filepath.Join(parent[len(root):], raw)
	} else if filepath.IsAbs(raw) {
		raw = "file://" + raw
	}
	clean, ok := withoutCredentials(raw)
	switch {
	case !ok:
		return "", errors.New(".gitmodules gives it no URL that anvil accepts")
	case isFileURL(clean) && !isFileURL(parent):
		return "", errors.New("a remote repository may not name a path on this machine")
	}
	return clean, nil
}
