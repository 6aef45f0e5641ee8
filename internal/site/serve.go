package site

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/workspace"
	"anvil/web"
)

// Listen takes a port on the loopback address, or any free one if port is 0.
func Listen(port int) (net.Listener, error) {
	if port < 0 || port > 65535 {
		return nil, failure.Input("%d is not a port", port).Hint("choose one up to 65535, or 0 for any that is free")
	}
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, failure.Blocked("%w", err).Hint("choose another with --port, or 0 for any that is free")
	}
	return l, nil
}

// edition is the site as the server now shows it.
type edition struct {
	version string
	files   []string // sorted
	trouble []byte   // a notice for every page, if the last build failed
}

type server struct {
	ws  *workspace.Workspace
	dir string
	now atomic.Pointer[edition]
}

// Serve shows the private site until ctx ends, and builds it again whenever the workspace changes.
// It calls built after each build; the first call comes just before the first request is answered.
func Serve(ctx context.Context, w *workspace.Workspace, l net.Listener, built func(Result, error)) error {
	s := &server{ws: w, dir: defaultDir(w, false)}
	seen := s.look()
	built(s.rebuild(ctx))
	h := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second}
	stopped := make(chan error, 1)
	go func() { stopped <- h.Serve(l) }()
	for pause := shortestPause; ; {
		select {
		case err := <-stopped:
			return err
		case <-ctx.Done():
			return h.Close()
		case <-time.After(pause):
		}
		began := time.Now()
		state := s.look()
		// Watching a large workspace takes at most a tenth of a core.
		pause = max(shortestPause, 10*time.Since(began))
		if state != seen || s.lost() {
			seen = state
			if result, err := s.rebuild(ctx); ctx.Err() == nil {
				built(result, err)
			}
		}
	}
}

const shortestPause = 300 * time.Millisecond

// look sums up all that the site is made from. A HEAD that cannot be read is the build's to report.
func (s *server) look() string {
	head, _ := s.ws.Repo.Head()
	return fmt.Sprint(workspace.StampOf(s.ws.Root, "data", "methodology").Sum, head, record.DateOf(time.Now()))
}

// lost reports whether the site was deleted along with the cache.
func (s *server) lost() bool {
	_, err := os.Stat(filepath.Join(s.dir, ManifestName))
	return err != nil && len(s.now.Load().files) > 0
}

const mostProblems = 20

func (s *server) rebuild(ctx context.Context) (Result, error) {
	result, err := Build(ctx, s.ws, Options{})
	e := &edition{version: strconv.FormatInt(time.Now().UnixNano(), 36), files: result.files}
	if err != nil {
		manifest, _ := os.ReadFile(filepath.Join(s.dir, ManifestName))
		e.files, _ = listedIn(manifest, false)
		problems := result.Audit.Problems
		var notice bytes.Buffer
		err = errors.Join(err, templates().ExecuteTemplate(&notice, "trouble", struct {
			Kept     bool
			Cause    string
			Problems record.Problems
			More     int
		}{len(e.files) > 0, err.Error(), problems[:min(len(problems), mostProblems)], max(len(problems)-mostProblems, 0)}))
		e.trouble = visible(notice.Bytes())
	}
	s.now.Store(e)
	return result, err
}

// local reports whether a request names this machine. Any other name may be a web page's own, rebound to it.
func local(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "127.0.0.1" || strings.EqualFold(host, "localhost")
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy + "; frame-ancestors 'none'", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
		// The list of findings is a script, which any web page could otherwise load and read.
		"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Referrer-Policy": "no-referrer",
	} {
		w.Header().Set(name, value)
	}
	e, name := s.now.Load(), strings.TrimPrefix(r.URL.Path, "/")
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html"
	}
	switch {
	case !local(r.Host):
		http.Error(w, "anvil answers only to 127.0.0.1 and localhost", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the site is read-only", http.StatusMethodNotAllowed)
	case name == "_version":
		fmt.Fprint(w, e.version)
	case name == liveScript || slices.Contains(assetNames, name):
		http.ServeFileFS(w, r, web.FS, name)
	default:
		content, err := s.read(e, name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}

const liveScript = "assets/live.js"

// read returns one of the site's own files. A page gains the script that refreshes it, and any notice.
func (s *server) read(e *edition, name string) (content []byte, err error) {
	if _, listed := slices.BinarySearch(e.files, name); listed {
		content, err = readWithin(s.dir, name)
	} else if name == "index.html" {
		content, err = page{name, "No site yet", "Overview", "blank", nil}.html(new(bytes.Buffer), false)
	} else {
		err = fs.ErrNotExist
	}
	if err != nil || path.Ext(name) != ".html" {
		return content, err
	}
	main := []byte(`<main id="main" tabindex="-1">`)
	return bytes.Replace(content, main, fmt.Appendf(nil, `%s<script src="/%s" data-version="%s"></script>%s`, main, liveScript, e.version, e.trouble), 1), nil
}

func readWithin(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}
