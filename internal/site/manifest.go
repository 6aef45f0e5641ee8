package site

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// ManifestName is the file in a site's folder that says which kind of site it is, a checksum, and the name of each file
// that anvil put there. No other file is ever replaced or removed.
const ManifestName = ".anvil-site"

func headerOf(public bool) string {
	if public {
		return "anvil public site"
	}
	return "anvil private site"
}

// manifestOf takes sorted names.
func manifestOf(files []string, public bool) []byte {
	list := []byte(strings.Join(append(slices.Clip(files), ""), "\n"))
	return fmt.Appendf(nil, "%s %08x\n%s", headerOf(public), crc32.ChecksumIEEE(list), list)
}

// listedIn returns a manifest's names, and whether it is a sound one for that kind of site.
func listedIn(manifest []byte, public bool) (files []string, sound bool) {
	lines := strings.Split(string(manifest), "\n")
	if len(lines) < 2 {
		return nil, false
	}
	if files = lines[1 : len(lines)-1]; !slices.Equal(manifestOf(files, public), manifest) {
		return nil, false
	}
	return files, true
}
