#include "support/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

namespace sluice::detail {
namespace {

constexpr std::size_t kLongestQuote = 80;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replace = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

bool stays_plain(unsigned char byte) {
  return absl::ascii_isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~' ||
         byte == '/' || byte == '@';
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  while (true) {
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if_not(text, stays_plain) - text.begin());
    out += text.substr(0, plain);
    if (plain == text.size()) return;
    const auto byte = static_cast<unsigned char>(text[plain]);
    out += {'%', kHex[byte / 16], kHex[byte % 16]};
    text.remove_prefix(plain + 1);
  }
}

std::string in_quotes(std::string_view text) {
  std::size_t length = std::min(text.size(), kLongestQuote);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  const std::string shown(text.substr(0, length));
  return fmt::format("\"{}{}\"",
                     is_utf8(shown) ? absl::Utf8SafeCHexEscape(shown) : absl::CHexEscape(shown),
                     length < text.size() ? "..." : "");
}

std::string fold_case(std::string_view text) {
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    utf8proc_uint8_t* folded = nullptr;
    const auto length = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &folded, UTF8PROC_CASEFOLD);
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(folded, std::free);
    if (length >= 0) return {folded, folded + length};
  }
  std::string lower(text);
  absl::AsciiStrToLower(&lower);
  return lower;
}

bool is_utf8(std::string_view text) {
  static const RE2 any_text(R"([\x{0}-\x{D7FF}\x{E000}-\x{10FFFF}]*)");
  return RE2::FullMatch(text, any_text);
}

std::string suggestion(std::string_view word, std::span<const std::string_view> choices) {
  word = word.substr(0, kLongestQuote);
  const auto distance = [&](std::string_view choice) { return edit_distance(word, choice); };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  if (nearest != choices.end() &&
      distance(*nearest) <= std::max<std::size_t>(2, nearest->size() / 3)) {
    return fmt::format("did you mean {}?", in_quotes(*nearest));
  }
  return fmt::format("use one of: {}", fmt::join(choices, ", "));
}

std::string percent_decoded(std::string_view text) {
  if (text.find('%') == std::string_view::npos) return std::string(text);
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (unsigned char value = 0;
        byte == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], text.data() + i + 3, value, 16).ptr == text.data() + i + 3) {
      byte = value;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace sluice::detail
