package site_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"anvil/internal/anviltest"
	"anvil/internal/site"
)

// cost is what one run of a program took.
type cost struct{ wall, cpu, memory float64 }

func measure(b *testing.B, cmd *exec.Cmd) cost {
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	state := cmd.ProcessState
	return cost{time.Since(began).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss)}
}

// hugoSite gives Hugo the same Markdown files, and the least that makes a site of them.
func hugoSite(b *testing.B, root string) string {
	files := map[string]string{
		"hugo.toml":           "disableKinds = ['taxonomy', 'term', 'rss', 'sitemap', '404', 'robotstxt']\n[markup.highlight]\ncodeFences = false\n",
		"layouts/baseof.html": `<!doctype html><title>{{.Title}}</title><main>{{block "main" .}}{{end}}</main>`,
		"layouts/single.html": `{{define "main"}}<h1>{{.Title}}</h1><p>{{.Params.status}} {{.Params.evidence}}</p>{{.Content}}{{end}}`,
		"layouts/list.html":   `{{define "main"}}<ul>{{range .Pages}}<li><a href="{{.RelPermalink}}">{{.Title}}</a></li>{{end}}</ul>{{end}}`,
	}
	must(b, fs.WalkDir(os.DirFS(root), "data", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(name, ".md") {
			var text []byte
			text, err = os.ReadFile(filepath.Join(root, name))
			// Hugo reserves these keys for itself.
			files["content/"+strings.TrimPrefix(name, "data/")] = strings.NewReplacer("\nbuild:", "\nrecipe:", "\nkind:", "\nsort:").Replace(string(text))
		}
		return err
	}))
	return anviltest.Write(b, b.TempDir(), files)
}

// BenchmarkBuild runs the real program and Hugo in turn, and reports the medians of anvil's cost over
// Hugo's. Cold is with no cache but the pinned sources. With -short it takes a fifth of the targets.
func BenchmarkBuild(b *testing.B) {
	hugo, err := exec.LookPath("hugo")
	if err != nil {
		b.Fatal("this needs Hugo on PATH: micromamba create -p DIR -c conda-forge hugo")
	}
	anvil := filepath.Join(b.TempDir(), "anvil")
	measure(b, exec.Command("go", "build", "-o", anvil, "anvil/cmd/anvil"))
	m, targets := newMaker(b, anviltest.Workspace(b)), 100
	if testing.Short() {
		targets = 20
	}
	m.populate(targets, 100)
	anviltest.Git(b, m.Root, "gc", "-q")
	content := hugoSite(b, m.Root)
	run := func(args ...string) cost {
		cmd := exec.Command(anvil, append([]string{"-C", m.Root}, args...)...)
		cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+filepath.Dir(m.Config.Dir))
		return measure(b, cmd)
	}
	edited := filepath.Join(m.Root, "data/findings/lib07", m.FindingIDs("lib07")[0]+".md")
	samples := map[string][]float64{}
	for b.Loop() {
		for _, dir := range []string{"site", "memo", "history"} {
			must(b, os.RemoveAll(m.Cache(dir)))
		}
		must(b, os.RemoveAll(filepath.Join(content, "public")))
		syscall.Sync()
		base := measure(b, exec.Command(hugo, "--quiet", "--source", content))
		note := func(name string, c cost) {
			samples[name+"-wall/hugo"] = append(samples[name+"-wall/hugo"], c.wall/base.wall)
			samples[name+"-cpu/hugo"] = append(samples[name+"-cpu/hugo"], c.cpu/base.cpu)
			b.Logf("%-7s %6.2f s, %6.2f s of CPU, peak memory %.2f of Hugo's", name, c.wall, c.cpu, c.memory/base.memory)
		}
		b.Logf("hugo    %6.2f s, %6.2f s of CPU, peak memory %.0f", base.wall, base.cpu, base.memory)
		syscall.Sync()
		cold := run("build")
		note("cold", cold)
		samples["cold-memory/hugo"] = append(samples["cold-memory/hugo"], cold.memory/base.memory)
		run("audit")
		run("rank")
		text, err := os.ReadFile(edited)
		must(b, err)
		must(b, os.WriteFile(edited, append(text, "\nOne more line.\n"...), 0o644))
		note("edit", run("build"))
		note("audit", run("audit"))
		note("rank", run("rank"))
		note("context", run("context", "lib03"))
	}
	for unit, values := range samples {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

// BenchmarkFindingsList times the page with 10,000 rows in Chromium, up to the end of layout.
func BenchmarkFindingsList(b *testing.B) {
	m := newMaker(b, anviltest.Workspace(b))
	m.populate(1, 100)
	dir := m.build(site.Options{})
	script := strings.SplitAfter(contents(b, dir)["findings.js"], "\n")
	anviltest.Write(b, dir, map[string]string{"findings.js": script[0] + strings.Repeat(strings.Join(script[1:101], ""), 100) + script[101]})
	tab := newBrowser(b, "file://")
	report := func(unit, expression string) {
		ms, err := strconv.ParseFloat(tab.ask(expression), 64)
		must(b, err)
		b.ReportMetric(ms, unit)
	}
	timed := func(code string) string {
		return "(() => { const began = performance.now(); " + code + "; document.body.offsetHeight; return performance.now() - began; })()"
	}
	for b.Loop() {
		tab.do(chromedp.Navigate("file://" + dir + "/findings.html"))
		report("open-ms", "(document.body.offsetHeight, performance.now())")
		tab.want("document.querySelector('output').value", "1–100 of 10,000 findings")
		report("sort-ms", timed("document.querySelector('[data-sort=title] button').click()"))
		report("search-ms", timed("const q = document.querySelector('[name=q]'); q.value = 'overflow read'; q.dispatchEvent(new Event('input', {bubbles: true}))"))
	}
}
