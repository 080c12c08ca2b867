#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace sluice::server {

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) {
    return absl::ascii_tolower(x) == absl::ascii_tolower(y);
  };
  // From the end, because the names of headers often start alike.
  return a.size() == b.size() && (a == b || std::equal(a.rbegin(), a.rend(), b.rbegin(), same));
}

std::string_view trimmed(std::string_view text);

using detail::take_until;

/// The credential in a header's value, without "Bearer".
std::string_view without_bearer(std::string_view value);

/// The start line and the headers of a request or a response.
class Head {
 public:
  /// For a response, the first is empty and the second is the reason.
  void start(std::string_view method, std::string_view target);
  /// The same for a target that may be a whole URL, whose authority then becomes the Host.
  void start_request(std::string_view method, std::string_view target);
  void add(std::string_view name, std::string_view value);

  [[nodiscard]] std::string_view method() const { return view(0, method_end_); }
  [[nodiscard]] std::string_view target() const { return view(method_end_, target_end_); }
  [[nodiscard]] std::string_view reason() const { return target(); }
  [[nodiscard]] std::size_t bytes() const { return text_.size() + (4 * fields_.size()); }

  /// Names match in any letter case.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  [[nodiscard]] absl::InlinedVector<std::string_view, 2> all(std::string_view name) const;

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Field& field : fields_)
      visit(view(field.name, field.value), view(field.value, field.end));
  }

  int status = 0;
  bool http_1_0 = false;
  /// Whether the target came as a whole URL. Its authority is then the Host, and the rest the
  /// target.
  bool had_absolute_target = false;

 private:
  /// Places in `text_`.
  struct Field {
    std::size_t name = 0;
    std::size_t value = 0;
    std::size_t end = 0;
  };

  [[nodiscard]] std::string_view view(std::size_t begin, std::size_t end) const {
    return {text_.data() + begin, end - begin};
  }

  std::string text_;
  std::size_t method_end_ = 0;
  std::size_t target_end_ = 0;
  std::vector<Field> fields_;
};

}  // namespace sluice::server
