#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::replay {

/// Takes off what Docker, Compose or Kubernetes puts around the lines that a program writes.
class Unwrapper {
 public:
  /// A quick test, which a line that starts with an IPv4 address fails.
  static bool may_be_wrapped(std::string_view line) {
    return line.size() < 4 || line.front() > '9' ||
           (line[1] != '.' && line[2] != '.' && line[3] != '.');
  }

  /// Valid until the next call. Nothing if the line is a piece of one that goes on later.
  std::optional<std::string_view> unwrap(std::string_view line);
  /// Whether a line lacks its end. It is then forgotten.
  bool drop_pieces();

 private:
  std::optional<std::string_view> unwrap_json_file(std::string_view line);
  std::optional<std::string_view> join(std::string_view stream, std::string_view piece,
                                       bool is_last);

  /// Of standard output and standard error, whose pieces may alternate.
  std::array<std::string, 2> pieces_;
  std::string whole_;
};

}  // namespace sluice::replay
