package triage

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"anvil/internal/failure"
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
	files  []File
	inputs [][]byte
	of     []int    // for each file, its input or -1
	Corpus [][]byte // inputs that the fuzzer found harmless
}

var aflBookkeeping = []string{"README.txt", "fuzzer_stats", "fuzzer_setup", "fuzz_bitmap", "plot_data", "cmdline", "target_hash", "fastresume.bin", "is_main_node"}

// skipReason knows the files that libFuzzer and AFL++ leave beside their crashes.
func skipReason(name string, e fs.DirEntry, size int64) string {
	dirs := strings.Split(path.Dir(name), "/")
	switch {
	case !e.Type().IsRegular():
		return "not a regular file"
	case slices.Contains(aflBookkeeping, e.Name()) || strings.HasPrefix(e.Name(), "fuzz-") && path.Ext(name) == ".log":
		return "the fuzzer's own notes"
	case strings.HasPrefix(e.Name(), ".") || slices.ContainsFunc(dirs, func(d string) bool { return d != "." && strings.HasPrefix(d, ".") }):
		return "hidden"
	case size > toolchain.MaxInputSize:
		return "over the limit of 16 MiB"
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
		return nil, failure.Input("%w", err)
	}
	defer root.Close()
	f := &Folder{}
	index, total := map[string]int{}, int64(0)
	err = fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		file, input := File{Path: name}, -1
		reason := skipReason(name, e, info.Size())
		if reason == "" {
			total += info.Size()
		}
		if len(f.files) >= MostFiles || total > MostBytes {
			return failure.Input("%s is over the limit of %d files or %d GiB", dir, MostFiles, MostBytes>>30).Hint("name the folder that holds the crashes")
		}
		var content []byte
		if reason == "" || reason == queued && len(f.Corpus) < mostControls {
			content, err = root.ReadFile(name)
		}
		switch known, repeat := index[string(content)]; {
		case err != nil:
			file.Verdict = Verdict{Fate: CouldNotRun, Detail: err.Error()}
		case reason != "":
			if file.Verdict = (Verdict{Fate: Skipped, Detail: reason}); content != nil {
				f.Corpus = append(f.Corpus, content)
			}
		case repeat:
			input = known
		default:
			input, index[string(content)], f.inputs = len(f.inputs), len(f.inputs), append(f.inputs, content)
		}
		f.files, f.of = append(f.files, file), append(f.of, input)
		return nil
	})
	if err != nil && failure.KindOf(err) != failure.BadInput {
		err = failure.Input("%s: %w", dir, err)
	}
	return f, err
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
