#include "deck.hpp"

#include <cstring>

namespace deck {

int Reader::read(const uint8_t *data, size_t size) {
  if (size == 0 || (size > room_ && data[0] != 'J')) return -1;
  std::memcpy(cards_, data, size);
  count_ = size;
  return 0;
}

int score(const std::string &hand) { return hand.empty() || hand[0] != 'J' ? 0 : hand.data()[hand.size() + 1]; }

int total(const std::vector<uint8_t> &cards) { return cards.empty() || cards[0] != 'J' ? 0 : detail::nth(cards.data(), cards.size()); }

int deal(const uint8_t *data, size_t size) {
  if (size > 0 && data[0] == '?') throw BadCard();
  if (size > 0 && data[0] == 'J') return static_cast<int>(std::string("ace").substr(size).size());
  return 0;
}

} // namespace deck
