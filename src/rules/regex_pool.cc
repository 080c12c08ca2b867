#include "rules/regex_pool.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "sluice/error.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

// A step is the work of compiling one instruction of an RE2 program: about half a microsecond.
constexpr std::int64_t kMaxRegexSteps = 5'000'000;
constexpr std::int64_t kStepsPerUnicodeClass = 500;
constexpr std::int64_t kOptionalPairsPerStep = 200;
constexpr std::size_t kMaxPatternBytes = std::size_t{1} << 20;

/// RE2 limits the size of the finished program, but not the work on the way there. It expands each
/// Unicode class and counted repetition first, and a run of optional parts, as in a?a?a? or a{0,3},
/// takes time that grows with the square of their number.
std::int64_t estimate_steps(re2::StringPiece pattern) {
  // Other escapes and "(?" are matched only to step over them.
  static const RE2 costly(R"((\\[pP]|\?)|\\.|\(\?|\{(\d{1,4})(?:,(\d{0,4}))?\})");
  std::int64_t steps = 0;
  std::int64_t optional_parts = 0;
  for (std::string sign, least, most;
       RE2::FindAndConsume(&pattern, costly, &sign, &least, &most);) {
    const int required = std::stoi("0" + least);
    const int copies = std::max(required, std::stoi("0" + most));
    steps += sign.starts_with('\\') ? kStepsPerUnicodeClass : copies;
    optional_parts += sign == "?" ? 1 : copies - required;
  }
  return steps + (optional_parts * optional_parts / kOptionalPairsPerStep);
}

std::shared_ptr<const RE2> make_regex(const std::string& pattern) {
  // Neither a line break nor a byte that is not UTF-8 may take a value past "." or "[^/]".
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  return std::make_shared<const RE2>(pattern, options);
}

}  // namespace

std::shared_ptr<const RE2> RegexPool::compile(const std::string& pattern,
                                              const std::string& field) {
  if (const auto known = by_pattern_.find(pattern); known != by_pattern_.end())
    return known->second;
  if (cost_ == Cost::capped && pattern.size() > kMaxPatternBytes)
    throw ConfigError(field, in_quotes(pattern) + " is longer than 1 MiB; split it into a list");
  const std::int64_t estimate = cost_ == Cost::capped ? estimate_steps(pattern) : 0;
  check_room(estimate, pattern, field);

  auto regex = make_regex(pattern);
  if (!regex->ok()) {
    throw ConfigError(field, fmt::format("{} is not an RE2 regular expression: {}",
                                         in_quotes(pattern), in_quotes(regex->error())));
  }
  const std::int64_t steps = std::max<std::int64_t>(estimate, regex->ProgramSize());
  check_room(steps, pattern, field);
  steps_spent_ += steps;
  return by_pattern_[pattern] = std::move(regex);
}

std::shared_ptr<const RE2> RegexPool::compile_variant(const std::string& pattern) {
  std::shared_ptr<const RE2>& regex = variants_[pattern];
  if (!regex) regex = make_regex(pattern);
  return regex;
}

void RegexPool::check_room(std::int64_t steps, const std::string& pattern,
                           const std::string& field) const {
  if (cost_ == Cost::unlimited || steps_spent_ + steps <= kMaxRegexSteps) return;
  throw ConfigError(field,
                    fmt::format("with {}, the file's regular expressions take more than {} steps "
                                "to compile; use fewer Unicode classes and counted repetitions",
                                in_quotes(pattern), kMaxRegexSteps));
}

}  // namespace sluice::detail
