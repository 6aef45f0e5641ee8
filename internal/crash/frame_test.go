package crash

import "testing"

var functionNames = map[string]string{
	"parse":                                  "parse",
	"parse.isra.0":                           "parse",
	"parse.constprop.0.cold":                 "parse",
	"parse.llvm.1234":                        "parse",
	"memcpy@@GLIBC_2.14":                     "memcpy",
	"operator":                               "operator",
	"operator_new":                           "operator_new",
	"restrict_range":                         "restrict_range",
	"größe":                                  "größe",
	"f(int) (.llvm.77)":                      "f",
	"f(int) [clone .isra.0] [clone .cold]":   "f",
	"a::B::get() const &":                    "a::B::get",
	"a::B::get() &&":                         "a::B::get",
	"a::B[abi:v2]::~()":                      "a::B::~B",
	"a::B<int>::~B()":                        "a::B::~B",
	"a::label[abi:cxx11](int) const":         "a::label",
	"(anonymous namespace)::R::next()":       "R::next",
	"a::(anonymous namespace)::next()":       "a::next",
	"fetch<unsigned int>":                    "fetch",
	"char const* f<char>(char const*)":       "f",
	"unsigned int const& a::f<3>(int (*)())": "a::f",
	"void (*pick<int>(int))(char)":           "pick",
	"non-virtual thunk to a::B::run()":       "a::B::run",
	"f(int)::Local::run()":                   "f::Local::run",
	"a::B::f() const::Local::run()":          "a::B::f::Local::run",

	"std::vector<int, std::allocator<int> > a::f<int>(int)":    "a::f",
	"decltype(auto) f<int>(int)":                               "f",
	"decltype ({parm#1}->size()) f<B>(B*)":                     "f",
	"std::enable_if<(3)<(4), void>::type f<3>()":               "f",
	"std::enable_if<((3)>(2)), void>::type f<3>()":             "f",
	"void call<&(B::operator>(B const&) const)>()":             "call",
	"f(int)::$_0::operator()(int) const":                       "operator()",
	"f(int)::{lambda(int)#2}::operator()(int) const":           "operator()",
	"auto B::f() const::'lambda0'(auto)::operator()<int>(int)": "operator()",
	"operator()": "operator()",

	"operator new(unsigned long)":               "operator new",
	"operator delete[](void*)":                  "operator delete[]",
	"operator new []":                           "operator new[]",
	"B::operator->() const":                     "B::operator->",
	"B::operator/(B const&)":                    "B::operator/",
	"operator/":                                 "operator/",
	"B::operator>>=(int)":                       "B::operator>>=",
	"B::operator<=>(B const&) const":            "B::operator<=>",
	"bool operator< <int>(B<int>, B<int>)":      "operator<",
	"bool operator<<int>(B<int>, B<int>)":       "operator<",
	"S& operator<< <int>(S&, B<int>)":           "operator<<",
	"S& operator<<<int>(S&, B<int>)":            "operator<<",
	"B::operator bool() const":                  "B::operator bool",
	"B::operator char const*() const":           "B::operator char const*",
	"B::operator a::C<int, a::D<int> >() const": "B::operator a::C",
	`operator"" _km(unsigned long long)`:        `operator"" _km`,
}

func TestNames(t *testing.T) {
	for function, want := range functionNames {
		if got := (Frame{Function: function}).Name(); got != want {
			t.Errorf("%s: got %q, want %q", function, got, want)
		}
	}
}

func TestEveryFunctionIsReadBackFromEveryPlace(t *testing.T) {
	places := []Frame{
		{File: "/src/a.cc", Line: 3, Column: 4},
		{File: "/src/my lib (copy)/it's <a>.cc", Line: 3},
		{File: "../lib/a.cc", Line: 3},
		{File: "a.cc", Line: 3},
		{File: "lib/a.cc", Line: 3, Column: 1},
		{File: "/src/a.cc"},
		{Module: "/out/my lib (1)/libc++.so", Offset: 0x12},
		{File: "/src/a b.cc", Line: 9, Module: "/out/toy", Offset: 1},
	}
	for function := range functionNames {
		for _, want := range places {
			want.Function = function
			if function == "operator" && want.File != "" && want.File[0] != '/' {
				continue // "operator lib/a.cc" could be a conversion
			}
			for _, start := range []string{"    #7 ", "    #7 0x55aa ", "no newline    #7 0x55aa "} {
				if got, n, ok := parseFrame(start + want.String()); !ok || n != 7 || got != want {
					t.Errorf("%s%s: got %#v", start, want, got)
					break
				}
			}
		}
	}
}

func TestRuntime(t *testing.T) {
	for line, want := range map[string]bool{
		"in free (/out/toy+0x1)":                                                  true,
		"in __asan_memcpy (/out/toy+0x1)":                                         true,
		"in ___interceptor_strlen (/out/toy+0x1)":                                 true,
		"in printf_common(void*, char const*) asan_interceptors.cpp.o":            true,
		"in operator new[](unsigned long) (/out/toy+0x1)":                         true,
		"in fuzzer::Fuzzer::RunOne() (/out/toy+0x1)":                              true,
		"in malloc /llvm/compiler-rt/lib/asan/asan_malloc_linux.cpp:69:3":         true,
		"in abort stdlib/./stdlib/abort.c:79:7":                                   true,
		"in __memmove_avx_unaligned string/../sysdeps/x86_64/memmove.S:1":         true,
		"in memcpy /usr/include/x86_64-linux-gnu/bits/string_fortified.h:29":      true,
		"in std::sort<int*>(int*) /usr/bin/../include/c++/v1/algorithm:3":         true,
		"in std::terminate() (/usr/lib/libc++abi.so.1+0x1)":                       true,
		"(/lib/x86_64-linux-gnu/libstdc++.so.6+0x9d918)":                          true,
		"(/out/libcrypto.so.3+0x1)":                                               false,
		"(/out/toy+0x1)":                                                          false,
		"in free_node (/out/toy+0x1)":                                             false,
		"in main_loop (/out/toy+0x1)":                                             false,
		"in memcpy_safe (/out/toy+0x1)":                                           false,
		"in stdx::parse() (/out/toy+0x1)":                                         false,
		"in Pool::free(void*) (/out/toy+0x1)":                                     false,
		"in strdup /src/compat.c:3":                                               false,
		"in main /src/tool.c:3":                                                   false,
		"in operator new(unsigned long) /src/pool.cc:3":                           false,
		"in std::hash<Key>::operator()(Key const&) const /src/key.h:3":            false,
		"in fuzzer::run() /src/fuzzer.cc:3":                                       false,
		"in trim string/trim.c:3":                                                 false,
		"in _trim /src/string/trim.c:3":                                           false,
		"in __libc_shim /src/compat.c:3":                                          false,
		"in __cxa_demangle /src/demangle.cc:3":                                    false,
		"in parse /src/usr/include/parse.h:3":                                     false,
		"in __interceptor_free ../../../../src/libsanitizer/asan/asan_new.cpp:52": true,
	} {
		if f, _, _ := parseFrame("    #0 0x1 " + line); f.Runtime() != want {
			t.Errorf("%s: Runtime is %t", line, !want)
		}
	}
}
