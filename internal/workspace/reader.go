package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"anvil/internal/failure"
	"anvil/internal/record"
)

// Reader reads records from the work tree, or from a snapshot that is about to be committed.
type Reader struct{ FS fs.FS }

// ReadFile reads a regular file of at most record.MaxSize.
func (r Reader) ReadFile(name string) ([]byte, error) {
	if quick, ok := r.FS.(interface{ readRegular(string) ([]byte, bool) }); ok {
		if content, ok := quick.readRegular(name); ok {
			return content, nil
		}
	}
	info, err := fs.Stat(r.FS, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, failure.Input("%s is not a regular file", name)
	case info.Size() > record.MaxSize:
		return nil, failure.Input("%s is over the limit of %d MiB", name, record.MaxSize>>20)
	}
	return fs.ReadFile(r.FS, name)
}

func load[T record.Record](r Reader, name string) (*record.Doc[T], record.Problems) {
	raw, err := r.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the file is missing")
	}
	if err != nil {
		return nil, record.Problems{{File: name, Line: 1, Message: err.Error()}}
	}
	return record.Parse[T](name, raw)
}

// Read returns one record, which must be sound.
func Read[T record.Record](r Reader, name string) (*record.Doc[T], error) {
	doc, problems := load[T](r, name)
	return doc, Unusable(problems)
}

// Unusable turns problems, if there are any, into an error for a command that needs sound records.
func Unusable(problems record.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	return failure.Input("%w", problems.Sorted()).Hint("mend the record; `anvil audit` lists every problem")
}

// Entries lists a folder without hidden files and editors' leftovers. A missing folder is empty.
func (r Reader) Entries(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.FS, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return strings.HasPrefix(e.Name(), ".") || strings.HasSuffix(e.Name(), "~")
	}), err
}

// Files reads the files directly in a folder, by name.
func (r Reader) Files(dir string) (map[string][]byte, error) {
	entries, err := r.Entries(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, e := range entries {
		if !e.IsDir() {
			if files[e.Name()], err = r.ReadFile(dir + "/" + e.Name()); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// names lists the records in a folder, without their .md.
func (r Reader) names(dir string) ([]string, record.Problems) {
	entries, err := r.Entries(dir)
	if err != nil {
		return nil, record.Problems{{File: dir, Line: 1, Message: err.Error()}}
	}
	var names []string
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".md"); ok && !e.IsDir() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// loadDir reads every record in a folder, in name order, on all cores.
func loadDir[T record.Record](r Reader, dir string) ([]*record.Doc[T], record.Problems) {
	names, all := r.names(dir)
	docs := make([]*record.Doc[T], len(names))
	problems := make([]record.Problems, len(names))
	Each(len(names), func(i int) { docs[i], problems[i] = load[T](r, dir+"/"+names[i]+".md") })
	return slices.DeleteFunc(docs, func(d *record.Doc[T]) bool { return d == nil }), append(all, slices.Concat(problems...)...)
}

// spareCores keeps nested calls of Each from starting more goroutines than can run.
var spareCores = make(chan struct{}, runtime.GOMAXPROCS(0)-1)

// Each calls do for 0 to n-1, on all cores.
func Each(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	// The caller works too, since a new goroutine must first grow its stack.
	var helpers sync.WaitGroup
	defer helpers.Wait()
	for range n - 1 {
		select {
		case spareCores <- struct{}{}:
			helpers.Go(func() {
				work()
				<-spareCores
			})
			continue
		default:
		}
		break
	}
	work()
}

// Stem is the name that a record's file gives it.
func Stem(recordPath string) string { return strings.TrimSuffix(path.Base(recordPath), ".md") }

// Catalogue is what every target shares.
type Catalogue struct {
	Patterns   []*record.Doc[record.Pattern]
	Techniques []*record.Doc[record.Technique]
	Weights    *record.Doc[record.Weights]
	Rubric     *record.Doc[record.Rubric]
	Protocol   *record.Doc[record.Protocol]
	Problems   record.Problems
}

// Catalogue reads the patterns, techniques and methodology, whatever their problems.
func (r Reader) Catalogue() *Catalogue {
	var c Catalogue
	var p [5]record.Problems
	c.Patterns, p[0] = loadDir[record.Pattern](r, "data/patterns")
	c.Techniques, p[1] = loadDir[record.Technique](r, "data/techniques")
	c.Weights, p[2] = load[record.Weights](r, WeightsPath)
	c.Rubric, p[3] = load[record.Rubric](r, RubricPath)
	c.Protocol, p[4] = load[record.Protocol](r, ProtocolPath)
	c.Problems = slices.Concat(p[:]...)
	return &c
}

// SoundCatalogue is Catalogue for commands that cannot work with a damaged one.
func (r Reader) SoundCatalogue() (*Catalogue, error) {
	c := r.Catalogue()
	return c, Unusable(c.Problems)
}

// Technique finds a technique by id.
func (c *Catalogue) Technique(id string) (record.Technique, bool) {
	i := slices.IndexFunc(c.Techniques, func(d *record.Doc[record.Technique]) bool { return d.Value.ID == id })
	if i < 0 {
		return record.Technique{}, false
	}
	return c.Techniques[i].Value, true
}

// HasPattern reports whether id names a pattern.
func (c *Catalogue) HasPattern(id string) bool {
	return slices.ContainsFunc(c.Patterns, func(d *record.Doc[record.Pattern]) bool { return d.Value.ID == id })
}

// Stems returns the names that their files give docs.
func Stems[T record.Record](docs []*record.Doc[T]) []string {
	names := make([]string, len(docs))
	for i, doc := range docs {
		names[i] = Stem(doc.Path)
	}
	return names
}

// Values returns the front matter of docs.
func Values[T record.Record](docs []*record.Doc[T]) []T {
	values := make([]T, len(docs))
	for i, d := range docs {
		values[i] = d.Value
	}
	return values
}

// Dossier is every record of one target.
type Dossier struct {
	Name       string
	Target     *record.Doc[record.Target] // nil if it cannot be read
	Findings   []*record.Doc[record.Finding]
	Receipts   map[string][]*record.Doc[record.Receipt] // by finding
	Sessions   []*record.Doc[record.Session]            // oldest first
	Reports    []*record.Doc[record.Report]
	Advisories []*record.Doc[record.Advisory]
	Problems   record.Problems
}

// Dossier reads a target's records, whatever their problems.
func (r Reader) Dossier(name string) *Dossier {
	d := &Dossier{Name: name, Receipts: map[string][]*record.Doc[record.Receipt]{}}
	var p [5]record.Problems
	d.Target, p[0] = load[record.Target](r, TargetPath(name))
	d.Findings, p[1] = r.Findings(name)
	d.Sessions, p[2] = r.Sessions(name)
	d.Reports, p[3] = r.Reports(name)
	d.Advisories, p[4] = r.Advisories(name)
	receipts := make([][]*record.Doc[record.Receipt], len(d.Findings))
	problems := make([]record.Problems, len(d.Findings))
	Each(len(d.Findings), func(i int) { receipts[i], problems[i] = r.Receipts(name, Stem(d.Findings[i].Path)) })
	for i, f := range d.Findings {
		d.Receipts[Stem(f.Path)] = receipts[i]
	}
	d.Problems = slices.Concat(append(problems, p[:]...)...)
	return d
}

// FindingIDs lists a target's findings without reading them.
func (r Reader) FindingIDs(target string) []string {
	ids, _ := r.names(FindingsDir(target))
	return ids
}

// Findings reads a target's findings, in id order.
func (r Reader) Findings(target string) ([]*record.Doc[record.Finding], record.Problems) {
	return loadDir[record.Finding](r, FindingsDir(target))
}

// Reports reads a target's reports, in id order.
func (r Reader) Reports(target string) ([]*record.Doc[record.Report], record.Problems) {
	return loadDir[record.Report](r, ReportsDir(target))
}

// Advisories reads a target's known bugs, in id order.
func (r Reader) Advisories(target string) ([]*record.Doc[record.Advisory], record.Problems) {
	return loadDir[record.Advisory](r, AdvisoriesDir(target))
}

// Sessions reads a target's research sessions, oldest first.
func (r Reader) Sessions(target string) ([]*record.Doc[record.Session], record.Problems) {
	docs, problems := loadDir[record.Session](r, SessionsDir(target))
	slices.SortStableFunc(docs, func(a, b *record.Doc[record.Session]) int { return a.Value.Started.Compare(b.Value.Started) })
	return docs, problems
}

// Receipts reads a finding's receipts, oldest first.
func (r Reader) Receipts(target, id string) ([]*record.Doc[record.Receipt], record.Problems) {
	docs, problems := loadDir[record.Receipt](r, ReceiptsDir(target, id))
	slices.SortFunc(docs, func(a, b *record.Doc[record.Receipt]) int {
		return cmp.Or(a.Value.Time.Compare(b.Value.Time), cmp.Compare(a.Value.ID, b.Value.ID))
	})
	return docs, problems
}

// TargetNames lists the targets.
func (r Reader) TargetNames() ([]string, error) {
	names, problems := r.names("data/targets")
	return names, Unusable(problems)
}

// Target reads one target's record.
func (r Reader) Target(name string) (*record.Doc[record.Target], error) {
	return Read[record.Target](r, TargetPath(name))
}

// Attachment reads a file in a finding's folder.
func (r Reader) Attachment(f record.Finding, name string) ([]byte, error) {
	content, err := r.ReadFile(FindingDir(f.Target, f.ID) + "/" + name)
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", f.ID, err)
	}
	return content, nil
}

// FindingPath is a finding's record.
func FindingPath(f record.Finding) string { return FindingDir(f.Target, f.ID) + ".md" }
