package history

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5"
)

// packView shows go-git the packs that git would use. go-git overlooks those that
// `git maintenance` names loose-*, and reads none while one lacks its index, as
// during a gc or after one was killed.
type packView struct{ billy.Filesystem }

const packDir = "objects/pack"

func (v packView) ReadDir(dir string) ([]fs.FileInfo, error) {
	infos, err := v.Filesystem.ReadDir(dir)
	if err != nil || dir != packDir {
		return infos, err
	}
	var packs []fs.FileInfo
	for _, info := range infos {
		if stem, ok := strings.CutSuffix(info.Name(), ".pack"); ok && exists(filepath.Join(v.Root(), dir, stem+".idx")) {
			packs = append(packs, renamed{info, strings.Replace(info.Name(), "loose-", "pack-", 1)})
		}
	}
	return packs, nil
}

func (v packView) Open(name string) (billy.File, error) {
	if rest, ok := strings.CutPrefix(name, packDir+"/pack-"); ok && !exists(filepath.Join(v.Root(), name)) {
		name = packDir + "/loose-" + rest
	}
	return v.Filesystem.Open(name)
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
