#include "replay/text_log.h"

#include <algorithm>

namespace sluice::replay {
namespace {

std::optional<AccessLine> read_any_text_line(std::string_view line, bool whole) {
  const bool is_envoys = line.starts_with('[') && line.find("] \"") == line.find(']');
  std::optional<AccessLine> found =
      is_envoys ? read_envoy_line(line) : read_access_line(line, whole);
  if (!found) found = read_alb_line(line);
  return found;
}

}  // namespace

TextLog::TextLog(RequestBuilder& builder)
    : builder_(builder),
      unseen_{{"ip", &AccessLine::address},
              {"host", &AccessLine::host},
              {"user", &AccessLine::user},
              {"time", &AccessLine::time},
              {"method", &AccessLine::method},
              {"path", &AccessLine::target},
              {"status", &AccessLine::status},
              {"referer", &AccessLine::referer},
              {"user_agent", &AccessLine::user_agent},
              {"x_forwarded_for", &AccessLine::forwarded_for},
              {"x_request_id", &AccessLine::request_id}} {
  const bool follows_proxies = builder.fields().derivation().client != nullptr;
  const auto is_needed = [&](const Meaning& meaning) {
    return meaning.use != Meaning::Use::forwarded_for || follows_proxies;
  };
  for (bool after_time = false; Column column : unseen_) {
    column.meanings = &builder.fields().find(column.name);
    if (column.member == &AccessLine::time) {
      after_time = true;
    } else if (!column.meanings->empty()) {
      if (after_time && std::ranges::any_of(*column.meanings, is_needed)) needs_whole_line_ = true;
      used_.push_back(std::move(column));
    }
  }
}

bool TextLog::fits(std::string_view line) { return read_any_text_line(line, false).has_value(); }

std::optional<AccessLine> TextLog::read(std::string_view line) {
  // A sample of whole lines is enough for the notes on what else the log has.
  constexpr std::int64_t kFirstLines = 1000;
  constexpr std::int64_t kStride = 61;
  ++lines_read_;
  const bool whole = needs_whole_line_ || lines_read_ <= kFirstLines || lines_read_ % kStride == 0;
  std::optional<AccessLine> found = read_any_text_line(line, whole);
  if (!found) return found;
  if (whole || !found->user.empty()) report_found(*found);
  for (const Column& column : used_) {
    if (const std::string_view value = (*found).*column.member; !value.empty())
      builder_.add(*column.meanings, value);
  }
  return found;
}

void TextLog::report_found(const AccessLine& line) {
  std::erase_if(unseen_, [&](const Column& column) {
    if ((line.*column.member).empty()) return false;
    builder_.meet(column.name);
    return true;
  });
}

}  // namespace sluice::replay
