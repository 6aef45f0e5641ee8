package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/sandbox"
)

// Shell returns what a worker's shell needs in order to try a driver by hand: the build,
// read-only, and variables that compile and link against it. Nothing built there is evidence.
func (l *Library) Shell() (mounts []sandbox.Mount, env []string) {
	b := l.Build
	mounts = append(b.mounts(b.dir, false), sandbox.Mount{Host: filepath.Join(l.dir, l.Name), At: "/anvil/library.a"})
	libraries := []string{"/anvil/library.a"}
	for _, dep := range b.deps {
		libraries = append(libraries, "-L"+dep.prefix()+"/lib")
	}
	libraries = slices.Concat(libraries, b.Libraries, b.linked, []string{"-no-pie", "-lstdc++", "-lm", "-lpthread", "-ldl"})
	flags := func(cxx bool) string { return strings.Join(append(b.userFlags(cxx), l.Flavour.Flags()...), " ") }
	return mounts, []string{
		"CC=clang", "CXX=clang++", "CFLAGS=" + flags(false), "CXXFLAGS=" + flags(true), "LIBS=" + strings.Join(libraries, " "),
		"ASAN_SYMBOLIZER_PATH=" + b.tc.symbolizer, "UBSAN_OPTIONS=print_stacktrace=1",
	}
}
