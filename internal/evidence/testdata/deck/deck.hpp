// A practice library. Every bug in it is planted.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace deck {

struct BadCard {};

class Reader {
public:
  int read(const uint8_t *data, size_t size);
  int last() const { return cards_[count_ - 1]; }

private:
  size_t count_ = 1;
  size_t room_ = 8;
  uint8_t cards_[8] = {};
};

int score(const std::string &hand);
int total(const std::vector<uint8_t> &cards);
int deal(const uint8_t *data, size_t size);

namespace detail {
inline int nth(const uint8_t *cards, size_t n) { return cards[n]; }
} // namespace detail

template <class Byte> int shuffle(const Byte *data, size_t size) {
  volatile uint8_t order[8];
  volatile uint8_t *at = order;
  for (size_t i = 0; i < size; i++) at[i] = data[i];
  return order[0];
}

} // namespace deck
