// A practice C++ library whose objects come only from factories. It throws on bad input
// and aborts when it is misused.
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace works {
inline namespace v2 {

inline bool take(const char *who, size_t n, const void *p) {
  if (std::string_view(static_cast<const char *>(p), n) != "good") throw std::runtime_error("bad");
  return fprintf(stderr, "seen %s\n", who);
}

#define PARSES(T) \
 private:         \
  T() {}          \
                  \
 public:          \
  bool parse(std::string_view text) { return take(#T, text.size(), text.data()); }

class Unique {
  PARSES(Unique)
  static std::unique_ptr<Unique> create() { return std::unique_ptr<Unique>(new Unique); }
};

class Shared {
  PARSES(Shared)
  using Ptr = std::shared_ptr<Shared>;
  static Ptr null() { abort(); }
  static auto strict(int depth = 7) -> Ptr { return Ptr(depth == 7 ? new Shared : nullptr); }
};

class Value {
  PARSES(Value)
  Value(const Value &) = delete;
  friend Value make_value();
};
inline Value make_value() { return Value(); }

class Maybe {
  PARSES(Maybe)
  static std::optional<Maybe> build() { return Maybe(); }
};

class Raw {
  PARSES(Raw)
  static Raw *createLenient() { return new Raw; }
};

class Pooled {
  PARSES(Pooled)
  static Pooled *create() { return new (malloc(sizeof(Pooled))) Pooled; }
  static void destroy(Pooled *p) { free(p); }
};

struct Interface {
  virtual ~Interface() = default;
  virtual bool parse(std::string_view text) = 0;
};

struct Counted {
  virtual bool parse(std::string_view text) = 0;
  virtual void release() = 0;
};

class Opaque;
namespace detail {
struct Text : Interface {
  bool parse(std::string_view text) override { return take("Interface", text.size(), text.data()); }
};
struct Once final : Counted {
  bool parse(std::string_view text) override { return take("Counted", text.size(), text.data()); }
  void release() override { delete this; }
};
}  // namespace detail

struct Factory {
  static std::unique_ptr<Interface> make_writer() { abort(); }
  static std::unique_ptr<Interface> make_text() { return std::make_unique<detail::Text>(); }
};
inline Counted *new_counted() { return new detail::Once; }

inline std::unique_ptr<Opaque, void (*)(Opaque *)> create_opaque() {
  return {static_cast<Opaque *>(malloc(1)), [](Opaque *p) { free(p); }};
}
inline bool decode(Opaque *with, std::string_view text) { return with && take("Opaque", text.size(), text.data()); }

// None of these can be made afresh and released.
class Single {
  PARSES(Single)
  static Single *instance() { abort(); }
  static std::shared_ptr<Single> shared() { abort(); }
};

class Sized {
  PARSES(Sized)
  static std::unique_ptr<Sized> create(int width) { abort(); }
};

struct Immortal {
  static Immortal *create() { abort(); }
  virtual bool parse(std::string_view text) = 0;
};

}  // namespace v2
}  // namespace works
