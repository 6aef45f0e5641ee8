package codemap

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"anvil/internal/source"
)

var (
	benchFiles = flag.Int("files", 10_000, "files in the benchmark's generated tree")
	benchTree  = flag.String("tree", "", "a folder to map in the benchmark instead")
)

const benchFunction = `/* Reads one record of kind %[1]d and adds it to the table. */
static int read_record_%[1]d(struct reader *in, struct table *table)
{
    uint32_t length = read_u32(in);
    if (length > in->remaining || table->count == MAX_ENTRIES) {
        report(in, "record %[1]d does not fit");
        return -1;
    }
    for (size_t i = 0; i < length; i++)
        table->entries[table->count].sum += in->data[in->offset + i] * %[1]d;
    return table->count++;
}

`

func generatedTree(b *testing.B) *source.Tree {
	stems := strings.Fields("frame audio index cache stream packet filter header table queue")
	files := layout{}
	for i := range *benchFiles {
		var text strings.Builder
		for n := range 1 + i%15 {
			fmt.Fprintf(&text, benchFunction, i+n)
		}
		files[fmt.Sprintf("src/part%d/unit%d/%s_%d.c", i/1000, i/50, stems[i%len(stems)], i%50)] = text.String()
	}
	return pin(b, files)
}

// BenchmarkExtend maps a tree from nothing, and reports its time as a share of ctags's.
func BenchmarkExtend(b *testing.B) {
	var tree *source.Tree
	if *benchTree != "" {
		tree = pinFolder(b, *benchTree)
	} else {
		tree = generatedTree(b)
	}
	patterns := shippedPatterns(b)
	start := time.Now()
	if out, err := exec.Command("ctags", "-R", "--sort=no", "-f", filepath.Join(b.TempDir(), "tags"), tree.Dir).CombinedOutput(); err != nil {
		b.Fatalf("ctags: %v\n%s", err, out)
	}
	ctags := time.Since(start)
	for b.Loop() {
		if _, _, err := Extend(tree, "bench", nil, patterns, nil); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/ctags.Seconds(), "x-ctags")
}
