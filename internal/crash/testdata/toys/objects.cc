#include "toy.h"
#include <algorithm>
#include <string>
#include <vector>

namespace toy {
struct Base { int id; };
struct Derived : Base { char more[40]; };

template <class T, int N> struct Grid {
	T *cells = new T[N];
	APART T operator[](int i) const { return cells[i]; }
	APART bool operator<(const Grid &) const { return (*this)[N] != 0; }
	APART explicit operator unsigned long() const { return *this < *this; }
	template <class U> APART std::vector<U> operator<<(U) const { return {U((unsigned long)*this)}; }
};

struct Reader {
	char *text = new char[4];
	APART std::string label(int i) const { return std::string(1, text[i]); }
	APART ~Reader() { delete[] text; }
};

APART void mismatch() { kept = new char[8]; delete (char *)kept; }
APART void slice() { kept = new Derived; delete (Base *)kept; }
APART void spare() { std::vector<long> v; v.reserve(8); v.push_back(1); sink = v.data()[one]; }
APART void lookup() { sink = std::vector<int>().at(one); }
APART void subscript() { sink = std::vector<int>(1)[one]; }
APART void destroy_twice() { Reader r; r.~Reader(); }
}

namespace {
template <class T> APART T fetch(const char *p, int i) { return p[i]; }
}

APART void order() {
	std::vector<int> v{2, 40};
	char *rank = new char[4]();
	std::sort(v.begin(), v.end(), [=](int a, int b) { return fetch<unsigned int>(rank, a / 10) < (unsigned)b; });
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	FAULT("operators", (toy::Grid<unsigned char, 4>() << 1L))
	FAULT("abi-tag", toy::Reader().label(4))
	FAULT("lambda", order())
	FAULT("destructor", toy::destroy_twice())
	FAULT("mismatch", toy::mismatch())
	FAULT("slice", toy::slice())
	FAULT("container", toy::spare())
	FAULT("exception", toy::lookup())
	FAULT("library-assert", toy::subscript())
	return 0;
}
