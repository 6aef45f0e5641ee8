package toolchain

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Unit is one source file as the recipe compiled it.
type Unit struct {
	Source   string   // its path in the sandbox
	Language string   // as for clang's -x
	Flags    []string // only those that say what the code means, with absolute paths
}

func (u Unit) cxx() bool { return u.Language == "c++" }

// languageOf is "" for anything that is not compiled by itself.
func languageOf(file string) string {
	switch path.Ext(file) {
	case ".c":
		return "c"
	case ".cc", ".cpp", ".cxx", ".c++", ".C":
		return "c++"
	case ".S", ".s":
		return "assembler-with-cpp"
	}
	return ""
}

var (
	pathFlags = []string{"-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-I"}
	// These take the next word, which must not be read as a file or a flag.
	pairFlags = []string{"-o", "-MF", "-MT", "-MQ", "-MJ", "-Xclang", "-Xlinker", "-Xpreprocessor", "-Xassembler", "-mllvm", "-include-pch", "-target", "-arch", "-isysroot", "-z", "-u", "--param"}
	// Anything else could change the instrumentation or load code into the compiler.
	keptFlag = regexp.MustCompile(`^(-std=[\w+:]+|-ansi|-pthread|-m(arch|tune|cpu|fpu)=[\w.+-]+|-m(no-)?(sse|ssse|avx|aes|sha|pclmul|vpclmul|vaes|gfni|bmi|fma|f16c|popcnt|lzcnt|crc|adx|xsave|mmx|cx16|rdrnd|rdseed)[\w.]*|` +
		`-f(no-)?(strict-aliasing|wrapv|strict-overflow|exceptions|rtti|common|ms-extensions|gnu89-inline|signed-char|unsigned-char|char8_t|sized-deallocation|delete-null-pointer-checks))$`)
	linkageMacro = regexp.MustCompile(`^-D\w*(EXPORT|STATIC|SHARED|DLL|PIC|BUILDING)`)
	systemLib    = regexp.MustCompile(`^/(usr|lib|opt)\b.*\.(a|so[.\d]*)$`)
)

// readCalls parses the wrapper's log: for each call a count, the compiler, the folder and the arguments.
func readCalls(log []byte) (units []Unit, libraries []string) {
	words := strings.Split(string(log), "\x00")
	for len(words) > 0 {
		n, err := strconv.Atoi(words[0])
		if err != nil || n < 2 || n >= len(words) {
			break
		}
		u, l := readCall(strings.HasSuffix(words[1], "++"), words[2], words[3:n+1])
		units, libraries, words = append(units, u...), append(libraries, l...), words[n+1:]
	}
	return units, libraries
}

func readCall(cxx bool, dir string, args []string) (units []Unit, libraries []string) {
	absolute := func(p string) string {
		if path.IsAbs(p) {
			return path.Clean(p)
		}
		return path.Join(dir, p)
	}
	var flags []string
	var forced string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		value := func(flag string) string {
			if arg == flag && i+1 < len(args) {
				i++
				return args[i]
			}
			return arg[len(flag):]
		}
		pathFlag := slices.IndexFunc(pathFlags, func(f string) bool { return strings.HasPrefix(arg, f) })
		switch {
		case arg == "-E" || arg == "-M" || arg == "-MM" || arg == "-fsyntax-only":
			return nil, nil
		case slices.Contains(pairFlags, arg):
			i++
		case pathFlag >= 0:
			flag := pathFlags[pathFlag]
			// A bare name after -include is looked up like any other header.
			if v := value(flag); flag == "-include" && !strings.Contains(v, "/") {
				flags = append(flags, "-iquote"+absolute("."), flag+v)
			} else {
				flags = append(flags, flag+absolute(v))
			}
		case strings.HasPrefix(arg, "-D") || strings.HasPrefix(arg, "-U"):
			flag := arg[:2]
			if macro := value(flag); macro != "" && macroName(macro) != "NDEBUG" && macroName(macro) != "_FORTIFY_SOURCE" {
				flags = append(flags, flag+macro)
			}
		case strings.HasPrefix(arg, "-x"):
			forced = value("-x")
		case strings.HasPrefix(arg, "-l"):
			libraries = append(libraries, "-l"+value("-l"))
		case strings.HasPrefix(arg, "-L"):
			if dir := absolute(value("-L")); !inBuild(dir) {
				libraries = append(libraries, "-L"+dir)
			}
		case keptFlag.MatchString(arg):
			flags = append(flags, arg)
		case strings.HasPrefix(arg, "-"):
		case systemLib.MatchString(absolute(arg)):
			libraries = append(libraries, absolute(arg))
		case forced == "c" || forced == "c++":
			units = append(units, Unit{Source: absolute(arg), Language: forced})
		case languageOf(arg) == "c" && cxx:
			units = append(units, Unit{Source: absolute(arg), Language: "c++"})
		case languageOf(arg) != "":
			units = append(units, Unit{Source: absolute(arg), Language: languageOf(arg)})
		}
	}
	for i := range units {
		units[i].Flags = flags
	}
	return units, libraries
}

func macroName(definition string) string {
	if i := strings.IndexAny(definition, "=("); i >= 0 {
		return definition[:i]
	}
	return definition
}

// distinct drops a file's second compilation when it differs only as shared does from static.
// The order does not depend on how a parallel build happened to run.
func distinct(units []Unit) []Unit {
	slices.SortFunc(units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(len(a.Flags), len(b.Flags)), slices.Compare(a.Flags, b.Flags), cmp.Compare(a.Language, b.Language))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(units, func(u Unit) bool {
		key := u.Source
		for _, f := range u.Flags {
			if strings.HasPrefix(f, "-D") && !linkageMacro.MatchString(f) {
				key += "\x00" + f
			}
		}
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
}
