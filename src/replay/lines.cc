#include "replay/lines.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace sluice::replay {

Lines::Lines(const std::string& path)
    : path_(path),
      file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), gzclose) {
  if (file_ == nullptr)
    throw std::runtime_error(
        fmt::format("{}: cannot read the file: {}", path, std::generic_category().message(errno)));
  std::error_code unknown;
  size_ = static_cast<std::int64_t>(std::filesystem::file_size(path, unknown));
  gzbuffer(file_.get(), 65'536);
  read_bytes(buffer_);
  if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF")) {
    auto* const decoder = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(decoder) == -1)
      throw std::runtime_error(path + ": this system cannot decode UTF-16; save the file as UTF-8");
    utf16_.reset(decoder);
    undecoded_.swap(buffer_);
    refill();
  }
  if (buffer_.starts_with("\xEF\xBB\xBF")) place_ = 3;
  if (buffer_.find('\n') == std::string::npos && buffer_.find('\r') != std::string::npos)
    ending_ = '\r';
}

bool Lines::read_bytes(std::string& into) {
  constexpr unsigned kBlock = 262'144;
  const std::size_t had = into.size();
  into.resize(had + kBlock);
  const int got = gzread(file_.get(), &into[had], kBlock);
  int status = Z_OK;
  const char* const cause = gzerror(file_.get(), &status);
  if (got < 0) throw std::runtime_error(fmt::format("cannot read {}", cause));
  truncated_ = truncated_ || status == Z_BUF_ERROR;
  into.resize(had + static_cast<std::size_t>(got));
  return got > 0;
}

bool Lines::refill() {
  if (!utf16_) return read_bytes(buffer_);
  const bool more = read_bytes(undecoded_);
  std::string decoded(2 * undecoded_.size(), '\0');
  char* in = undecoded_.data();
  char* out = decoded.data();
  std::size_t in_left = undecoded_.size();
  std::size_t out_left = decoded.size();
  if (iconv(utf16_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    throw std::runtime_error(path_ + ": the file is not valid UTF-16; save it as UTF-8");
  }
  undecoded_.erase(0, undecoded_.size() - in_left);
  buffer_.append(decoded.data(), out);
  return more;
}

std::optional<std::string_view> Lines::next() {
  std::size_t end = buffer_.find(ending_, place_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(place_, 0));
    buffer_.resize(std::min(buffer_.size(), kLongest + 2));
    const std::size_t searched = buffer_.size();
    if (!refill()) {
      if (buffer_.empty()) return std::nullopt;
      buffer_ += ending_;
    }
    end = buffer_.find(ending_, searched);
  }
  std::string_view line(&buffer_[place_], std::min(end - place_, kLongest + 2));
  if (line.ends_with('\r')) line.remove_suffix(1);
  place_ = end + 1;
  ++number_;
  return line;
}

bool Lines::has_more() {
  while (upcoming().empty()) {
    buffer_.erase(0, std::exchange(place_, 0));
    if (!refill()) return false;
  }
  return true;
}

void Lines::skip(std::size_t bytes) {
  number_ += std::ranges::count(upcoming().substr(0, bytes), ending_);
  place_ += bytes;
}

std::string_view Lines::rest(std::size_t most) {
  while (refill()) {
    if (upcoming().size() > most)
      throw std::runtime_error(fmt::format("{}: the file has over {} MiB", path_, most >> 20));
  }
  if (truncated_ || !undecoded_.empty())
    throw std::runtime_error(path_ + ": the file is cut short");
  return upcoming();
}

std::optional<double> Lines::share_read() const {
  if (size_ <= 0) return std::nullopt;
  return static_cast<double>(gzoffset(file_.get())) / static_cast<double>(size_);
}

}  // namespace sluice::replay
