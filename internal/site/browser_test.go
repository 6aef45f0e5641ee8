package site_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"anvil/internal/anviltest"
	"anvil/internal/site"
)

var shots = flag.String("shots", "", "save a screenshot of each page that the browser tests lay out in this `folder`")

// browser is a tab of real Chromium. It fails the test on any error in a page, which includes
// whatever the content policy blocks, and on any request that leaves the site.
type browser struct {
	testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB, origin string) browser {
	program, err := exec.LookPath("chromium")
	must(t, err)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	must(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint("exception: ", e.ExceptionDetails.Exception.Description))
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				faults = append(faults, e.Entry.URL+": "+e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin) {
				faults = append(faults, "a page asked for "+e.Request.URL)
			}
		}
	}))
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b, chromedp.Do(ctx, steps...))
}

func (b browser) ask(expression string) string {
	b.Helper()
	answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	must(b, err)
	return answer
}

func (b browser) want(expression, want string) {
	b.Helper()
	if got := b.ask(expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) screen(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 900))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(b, err)
}

// oneOfEach picks a page of each kind: the longest.
func oneOfEach(files map[string]string) (pages []string) {
	longest := map[string]string{}
	for name, content := range files {
		kind := name
		for _, like := range []string{"patterns/*", "techniques/*", "findings/*", "targets/*/*.html", "targets/*/index.html", "targets/*/sessions/*", "targets/*/*-r??????.html"} {
			if ok, _ := filepath.Match(like, name); ok {
				kind = like
			}
		}
		if strings.HasSuffix(name, ".html") && len(content) > len(files[longest[kind]]) {
			longest[kind] = name
		}
	}
	for _, name := range longest {
		pages = append(pages, name)
	}
	return pages
}

// layOut opens a page of each kind, wide and narrow, and calls check on it.
func (b browser) layOut(label, dir string, check func(page string)) {
	for _, page := range oneOfEach(contents(b, dir)) {
		b.do(chromedp.Navigate("file://" + dir + "/" + page))
		for width, scheme := range map[int64]string{1360: "light", 375: "dark"} {
			b.screen(width, scheme)
			background := map[string]string{"light": "rgb(247, 245, 241)", "dark": "rgb(19, 20, 22)"}[scheme]
			if got := b.ask(`[document.documentElement.scrollWidth <= innerWidth, document.querySelectorAll('h1').length, getComputedStyle(document.body).backgroundColor]`); got != "true,1,"+background {
				b.Errorf("%s %s at %d: [fits, headings, background] is %s", label, page, width, got)
			}
			if *shots != "" {
				png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b, err)
				must(b, os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%s-%s.png", label, scheme, strings.ReplaceAll(page, "/", "_"))), png, 0o644))
			}
		}
		check(page)
	}
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	b := newBrowser(t, "file://")
	b.layOut("empty", m.build(site.Options{}), func(string) {})
	m.populate(3, 40)
	dir := m.build(site.Options{})
	b.layOut("full", dir, func(string) {})
	b.layOut("public", m.build(site.Options{Public: true}), func(string) {})

	const count, rows = `document.querySelector('output').value`, `[...document.querySelectorAll('tbody tr')]`
	const ids = rows + `.map(row => row.querySelector('small').textContent)`
	b.screen(1360, "light")
	b.do(chromedp.Navigate("file://" + dir + "/findings.html"))
	b.want(count, "1–100 of 120 findings")
	b.do(chromedp.Click(`[data-turn="1"]`))
	b.want(count+" + location.search", "101–120 of 120 findings?page=2")

	// chromedp types the slash even though the page has taken the key.
	b.do(chromedp.KeyEvent("/"+kb.Backspace), chromedp.KeyEvent("LIB01 dropped"))
	b.want(count+" + location.search", "10 findings?q=LIB01+dropped")
	b.do(chromedp.Click(`[data-sort=severity] button`))
	grades := strings.Split(b.ask(rows+`.map(row => ['info', 'low', 'medium', 'high', 'critical'].indexOf(row.cells[1].textContent))`), ",")
	if slices.Reverse(grades); !slices.IsSorted(grades) || grades[0] == grades[len(grades)-1] {
		t.Errorf("sorting by severity gave %v", grades)
	}
	before := b.ask(ids)
	b.do(chromedp.Reload())
	b.want(ids, before)
	b.want(`document.querySelector('[name=q]').value`, "LIB01 dropped")

	b.do(chromedp.KeyEvent("jjk"), chromedp.KeyEvent(kb.Enter), chromedp.WaitVisible("#verdict"))
	b.want(`document.querySelector('.command code').textContent`, "anvil verify "+strings.Fields(before)[0])

	b.do(chromedp.Navigate("file://" + dir + "/findings.html?status=standing&target=lib02"))
	b.want(count, "30 findings")
	b.do(chromedp.Navigate("file://" + dir + "/findings.html?target=gone&sort=nothing&page=x"))
	b.want(count, "Nothing matches.")
	b.do(chromedp.Navigate("file://" + dir + "/ranking.html?target=lib00&sort=score"))
	b.want(count, "10 modules")
	b.want(rows+`.map(row => +row.cells[1].textContent).every((score, i, all) => !i || all[i - 1] <= score)`, "true")

	b.do(chromedp.Click("#theme"), chromedp.Reload())
	b.want(`getComputedStyle(document.body).backgroundColor`, "rgb(19, 20, 22)")
	b.do(chromedp.Click("#theme"))
	b.ask("localStorage.clear()")

	hostile := newMaker(t, anviltest.Workspace(t))
	hostile.fillWith(func(string) string { return markup })
	for label, o := range map[string]site.Options{"hostile": {}, "hostile-public": {Public: true}} {
		b.layOut(label, hostile.build(o), func(page string) {
			if got := b.ask(`[window.injected, document.querySelectorAll('main img, main script:not([src="findings.js"]), blink, a[href^=javascript i]').length]`); got != ",0" {
				t.Errorf("%s: [injected, elements] is %s", page, got)
			}
			if page == "findings.html" {
				b.want(`document.querySelector('tbody a').textContent.includes('<blink>')`, "true")
			}
		})
	}
}
