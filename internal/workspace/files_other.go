//go:build !linux

package workspace

import (
	"io/fs"
	"os"
	"syscall"
)

func filesOf(root *os.Root) fs.FS { return root.FS() }

func flush(*os.File) error { return syscall.Sync() }
