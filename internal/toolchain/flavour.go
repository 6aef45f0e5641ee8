package toolchain

import "slices"

// Flavour is one way of compiling a target.
type Flavour string

// The flavours. The first two serve both fuzzing and replay, which halves the building.
const (
	Release  Flavour = "release"  // sanitizers, optimised, asserts off
	Debug    Flavour = "debug"    // sanitizers, asserts on; unoptimised, since even -O1 can remove a bug
	Plain    Flavour = "plain"    // as shipped: optimised, asserts off, no sanitizer
	Coverage Flavour = "coverage" // counts lines
)

// linkFlags are those that pull in the flavour's runtime.
func (f Flavour) linkFlags() []string {
	switch f {
	case Plain:
		return nil
	case Coverage:
		return []string{"-fprofile-instr-generate"}
	}
	// function and vptr need type information from code that anvil did not compile, and
	// object-size only says earlier, and less well, what ASan says.
	return []string{"-fsanitize=address,undefined", "-fno-sanitize=function,vptr,object-size"}
}

// Flags are what anvil adds to a unit's own.
func (f Flavour) Flags() []string {
	const fuzzable = "-fsanitize=fuzzer-no-link"
	// Checksums and the like may be skipped under this macro, which no shipped build defines.
	const shipped = "-UFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
	// Names of inlined functions, and no tail calls, keep a stack the same at every -O.
	common := []string{"-w", "-gline-tables-only", "-fdebug-info-for-profiling", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"}
	own := map[Flavour][]string{
		Release:  {"-O2", "-DNDEBUG", shipped, fuzzable, "-mllvm", "-enable-tail-merge=false"}, // merged code would give two bugs one stack
		Debug:    {"-O0", fuzzable},
		Plain:    {"-O2", "-DNDEBUG", shipped},
		Coverage: {"-O0", "-DNDEBUG", shipped, "-fcoverage-mapping"},
	}
	return slices.Concat(own[f], f.linkFlags(), common)
}
