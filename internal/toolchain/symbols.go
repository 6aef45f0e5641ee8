package toolchain

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"
)

// Symbols are what an object offers to others and asks of them.
type Symbols struct {
	Strong    []string // defined, and not meant to be defined elsewhere too
	Weak      []string // inline functions, templates and the like
	Undefined []string
}

func readSymbols(object string) (Symbols, error) {
	f, err := elf.Open(object)
	if err != nil {
		return Symbols{}, fmt.Errorf("reading symbols: %w", err)
	}
	defer f.Close()
	read := f.Symbols
	if f.Type != elf.ET_REL {
		read = f.DynamicSymbols
	}
	all, err := read()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return Symbols{}, fmt.Errorf("reading symbols: %w", err)
	}
	var s Symbols
	for _, sym := range all {
		switch bind := elf.ST_BIND(sym.Info); {
		case bind == elf.STB_LOCAL:
		case sym.Section == elf.SHN_UNDEF:
			s.Undefined = append(s.Undefined, sym.Name)
		case bind == elf.STB_GLOBAL && sym.Section != elf.SHN_COMMON:
			s.Strong = append(s.Strong, sym.Name)
		default:
			s.Weak = append(s.Weak, sym.Name)
		}
	}
	return s, nil
}

// Sanitized reports whether a program on the host was linked with a sanitizer.
func Sanitized(program string) (bool, error) {
	s, err := readSymbols(program)
	for _, names := range [][]string{s.Strong, s.Weak, s.Undefined} {
		for _, name := range names {
			for _, mark := range []string{"__asan_", "__ubsan_", "__msan_", "__tsan_", "__lsan_", "__hwasan_"} {
				if strings.HasPrefix(name, mark) {
					return true, nil
				}
			}
		}
	}
	return false, err
}
