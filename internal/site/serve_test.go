package site_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"anvil/internal/anviltest"
	"anvil/internal/site"
)

func (m *maker) serve() (address string) {
	l, err := site.Listen(0)
	must(m, err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- site.Serve(ctx, m.Workspace, l, func(site.Result, error) {}) }()
	m.Cleanup(func() {
		stop()
		must(m, <-stopped)
	})
	return "http://" + l.Addr().String()
}

func request(t *testing.T, method, address, host string) *http.Response {
	r, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	must(t, err)
	r.Host = host
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	must(t, err)
	must(t, answer.Body.Close())
	return answer
}

func TestServeShowsTheSiteAlone(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.populate(1, 2)
	address := m.serve()
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("it listens on %s", address)
	}
	if answer := request(t, "GET", address+"/findings.js", ""); answer.StatusCode != http.StatusOK || answer.Header.Get("Cross-Origin-Resource-Policy") != "same-origin" {
		t.Errorf("the list of findings: %s, %v", answer.Status, answer.Header)
	}
	anviltest.Write(t, m.Cache("site"), map[string]string{"stray.html": "x"})
	must(t, os.Remove(m.Cache("site", "ranking.html")))
	must(t, os.Symlink(filepath.Join(m.Root, "data/signers.md"), m.Cache("site", "ranking.html")))
	for _, c := range []struct {
		method, path, host string
		want               int
	}{
		{"GET", "/", "", 200}, {"HEAD", "/targets/lib00/", "localhost:9", 200}, {"GET", "/assets/style.css", "LOCALHOST", 200},
		{"GET", "/", "rebound.invalid", 403}, {"GET", "/_version", "127.0.0.1.invalid:80", 403}, {"POST", "/", "", 405},
		{"GET", "/../../data/signers.md", "", 404}, {"GET", "/%2e%2e/%2e%2e/data/signers.md", "", 404}, {"GET", "/data/signers.md", "", 404},
		{"GET", "/.anvil-site", "", 404}, {"GET", "/stray.html", "", 404}, {"GET", "/ranking.html", "", 404}, {"GET", "/targets/", "", 404}, {"GET", "/templates/shell.html", "", 404},
	} {
		if answer := request(t, c.method, address+c.path, c.host); answer.StatusCode != c.want {
			t.Errorf("%s %s as %q: %s, want %d", c.method, c.path, c.host, answer.Status, c.want)
		}
	}
}

func TestServeRefreshesAnOpenPage(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.populate(1, 2)
	m.sneak("data/targets/lib00.md", "status: active", "status: <blink>")
	address := m.serve()
	b := newBrowser(t, address)
	b.do(chromedp.Navigate(address))
	await := func(without string, all ...string) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
			// This fails while the page is reloading, and is tried again.
			text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			ok := err == nil && !strings.Contains(text, without)
			for _, want := range all {
				ok = ok && strings.Contains(text, want)
			}
			if ok {
				return
			}
			if time.Since(began) > patience {
				t.Fatalf("want %q and not %q in:\n%s", all, without, text)
			}
		}
	}
	await("Needs you", "There is no site yet", `data/targets/lib00.md:4 status: found "<blink>"`)
	m.sneak("data/targets/lib00.md", "<blink>", "active")
	await("lib00.md", "Needs you")
	m.sneak("data/targets/lib00.md", "status: active", "status: broken")
	await("no site yet", "This is the last good site", "data/targets/lib00.md:4", "Needs you")
}
