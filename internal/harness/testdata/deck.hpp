// A practice C++ library, all in its header. It throws on bad input and aborts when it is misused.
#include <cstdlib>
#include <istream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace deck {

inline bool accept(const char *who, size_t n, const void *p) noexcept(false) {
  if (std::string_view(static_cast<const char *>(p), n) != "good") throw std::runtime_error("bad");
  return fprintf(stderr, "seen %s\n", who);
}

class Card {
 public:
  bool parse(const std::string &text) { return parsed_ = accept("Card::parse", text.size(), text.data()); }
  bool parse(const char *text, size_t size, int depth = 7) { return parsed_ = depth == 7 && accept("Card::parse", size, text); }
  size_t size() const { return parsed_ ? 1 : (abort(), 0); }
  static std::unique_ptr<Card> from_bytes(const std::vector<uint8_t> &bytes) {
    accept("Card::from_bytes", bytes.size(), bytes.data());
    return std::make_unique<Card>();
  }

 private:
  bool parse_rest(const char *text, size_t size);
  bool parsed_ = false;
};

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text) {}
  bool next() { return accept("Reader::Reader", text_.size(), text_.data()); }

 private:
  std::string_view text_;
};

inline bool decode(std::string_view in, std::string &out) { out = in; return accept("decode", in.size(), in.data()); }
inline Card *load(std::istream &in) {
  std::string word;
  in >> word;
  auto card = std::make_unique<Card>();
  card->parse(word);
  accept("load", word.size(), word.data());
  return card.release();
}

class Dealer {
 public:
  explicit Dealer(int seats);
  bool parse(std::string_view text) { abort(); }
};

template <class T> T parse_as(std::string_view text) { abort(); }

}  // namespace deck
