#pragma once

#include <iconv.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace sluice::replay {

/// The lines of a file or of standard input, gzipped or not, in UTF-8 or in UTF-16 with its mark.
class Lines {
 public:
  static constexpr std::size_t kLongest = 65'536;

  /// "-" is standard input. Throws std::runtime_error, as `next` does, if the file cannot be read.
  explicit Lines(const std::string& path);

  /// Without its ending, and valid until the next call. A line over kLongest is cut just past that.
  std::optional<std::string_view> next();

  /// All the text that is not yet given out. Throws if that is over `most` bytes or is cut short.
  std::string_view rest(std::size_t most);

  /// The text that is read but not yet given out.
  [[nodiscard]] std::string_view upcoming() const {
    return std::string_view(buffer_).substr(place_);
  }
  /// Reads on if nothing is upcoming. Returns false at the end.
  bool has_more();
  /// Gives out this much of what is upcoming, for text that does not go by lines.
  void skip(std::size_t bytes);
  /// How many lines are wholly given out.
  [[nodiscard]] std::int64_t number() const { return number_; }
  /// How much of the file is read, if its size is known.
  [[nodiscard]] std::optional<double> share_read() const;
  /// Whether a gzipped file stopped short.
  [[nodiscard]] bool truncated() const { return truncated_; }

 private:
  bool read_bytes(std::string& into);
  bool refill();

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::int64_t size_ = 0;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> utf16_{nullptr, iconv_close};
  std::string undecoded_;
  std::string buffer_;
  std::size_t place_ = 0;
  char ending_ = '\n';
  std::int64_t number_ = 0;
  bool truncated_ = false;
};

}  // namespace sluice::replay
