package triage

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/receipt"
	"anvil/internal/toolchain"
)

// Limits of one folder.
const (
	MostFiles = 200_000
	MostBytes = 4 << 30
)

// File is what became of one file of a folder.
type File struct {
	Path string `json:"path"`
	Verdict
}

// Report accounts for a whole folder.
type Report struct {
	Bugs  []*Bug `json:"bugs"`
	Files []File `json:"files"`
}

// Err is set if some file could not be judged, so that the triage is incomplete.
func (r Report) Err() error {
	if i := slices.IndexFunc(r.Files, func(f File) bool { return f.Fate == CouldNotRun }); i >= 0 {
		return failure.Blocked("not every input could be run: %s: %s", r.Files[i].Path, r.Files[i].Detail)
	}
	return nil
}

// Folder is a fuzzer's output, read.
type Folder struct {
	Corpus [][]byte // inputs that the fuzzer found harmless

	files  []File
	of     []int // for each file, its input or -1
	inputs [][]byte
	index  map[string]int // each input's number, by its hash
	bytes  int64
}

var aflBookkeeping = []string{"README.txt", "fuzzer_stats", "fuzzer_setup", "fuzz_bitmap", "plot_data", "cmdline", "target_hash", "fastresume.bin", "is_main_node", "queue_data"}

// skipReason knows the files that libFuzzer and AFL++ leave beside their crashes.
func skipReason(name string, info fs.FileInfo) string {
	dirs := strings.Split(path.Dir(name), "/")
	switch {
	case !info.Mode().IsRegular():
		return "not a regular file"
	case slices.Contains(aflBookkeeping, info.Name()) || strings.HasPrefix(info.Name(), "fuzz-") && path.Ext(name) == ".log":
		return "the fuzzer's own notes"
	case strings.HasPrefix(info.Name(), ".") || slices.ContainsFunc(dirs, func(d string) bool { return d != "." && strings.HasPrefix(d, ".") }):
		return "hidden"
	case info.Size() > toolchain.MaxInputSize && info.Mode()&0o100 != 0:
		return "a program"
	case slices.Contains(dirs, "queue"):
		return queued
	}
	return ""
}

const queued = "AFL++'s queue holds no crashes"

// ReadFolder reads every input under dir, following no link.
func ReadFolder(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, failure.Input("%w", err).Hint("name the folder that holds the crashes")
	}
	defer root.Close()
	f := &Folder{index: map[string]int{}}
	// The walk opens folders by their names as they are, where io/fs would refuse any that are not UTF-8.
	top := filepath.Clean(dir) + string(filepath.Separator)
	err = filepath.WalkDir(top, func(host string, e fs.DirEntry, err error) error {
		name, _ := filepath.Rel(top, host)
		if err == nil && e.IsDir() {
			return nil
		}
		file, input := File{Path: name}, -1
		if err == nil {
			input, file.Verdict, err = f.read(root, name)
		}
		if err != nil {
			file.Verdict = Verdict{Fate: CouldNotRun, Detail: err.Error()}
		}
		if f.files, f.of = append(f.files, file), append(f.of, input); len(f.files) > MostFiles || f.bytes > MostBytes {
			return failure.Input("%s is over the limit of %d files or %d GiB", dir, MostFiles, MostBytes>>30).Hint("name the folder that holds the crashes")
		}
		return nil
	})
	return f, err
}

// read returns the number of a file's input, or else -1 and why it is none.
func (f *Folder) read(root *os.Root, name string) (int, Verdict, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return -1, Verdict{}, err
	}
	reason, tooLarge := skipReason(name, info), info.Size() > toolchain.MaxInputSize
	if reason == queued && !tooLarge && len(f.Corpus) < mostControls {
		if content, err := root.ReadFile(name); err == nil {
			f.Corpus = append(f.Corpus, content)
		}
	}
	if reason != "" {
		return -1, Verdict{Fate: Skipped, Detail: reason}, nil
	}
	if tooLarge {
		return -1, Verdict{}, failure.Blocked("it is over the limit of %d MiB", toolchain.MaxInputSize>>20)
	}
	content, err := root.ReadFile(name)
	if err != nil {
		return -1, Verdict{}, err
	}
	hash := receipt.Hash(content)
	if _, repeat := f.index[hash]; !repeat {
		f.index[hash], f.inputs, f.bytes = len(f.inputs), append(f.inputs, content), f.bytes+info.Size()
	}
	return f.index[hash], Verdict{}, nil
}

// Folder triages a folder and accounts for each of its files.
func (s *Sorter) Folder(ctx context.Context, f *Folder) (Report, error) {
	verdicts, bugs, err := s.Sort(ctx, f.inputs)
	if err != nil {
		return Report{}, err
	}
	copies := make([]int, len(f.inputs))
	report := Report{Bugs: []*Bug{}, Files: append([]File{}, f.files...)}
	for i, input := range f.of {
		if input >= 0 {
			report.Files[i].Verdict = verdicts[input]
			copies[input]++
		}
	}
	for _, bug := range bugs {
		bug.Count = 0
		for _, input := range bug.Inputs {
			bug.Count += copies[input]
		}
		// Several signatures can turn out to be one finding.
		if i := slices.IndexFunc(report.Bugs, func(b *Bug) bool { return b.Finding != "" && b.Finding == bug.Finding }); i >= 0 {
			report.Bugs[i].Count += bug.Count
		} else {
			report.Bugs = append(report.Bugs, bug)
		}
	}
	return report, nil
}
