//go:build !linux

package workspace

import (
	"io/fs"
	"os"
)

func filesOf(root *os.Root) fs.FS { return root.FS() }
