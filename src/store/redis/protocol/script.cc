#include "store/redis/protocol/script.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <openssl/sha.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <vector>

namespace sluice::detail {
namespace {

using FileNames = std::vector<std::string_view>;
using Constants = std::map<std::string, std::string, std::less<>>;

bool corrects(ScriptShape shape) {
  return shape.has(WireVerb::settle) || shape.has(WireVerb::refund) || shape.has(WireVerb::renew);
}

FileNames files_for(ScriptShape shape) {
  FileNames names = {"common"};
  const auto add_if = [&](bool needed, std::string_view name) {
    if (needed) names.push_back(name);
  };
  add_if(shape.has(Algorithm::fixed_window), "fixed_window");
  add_if(shape.has(Algorithm::weighted_window), "weighted_window");
  add_if(shape.has(Algorithm::token_bucket) || shape.has(Algorithm::leaky_bucket), "bucket");
  add_if(shape.has(Algorithm::token_bucket), "token_bucket");
  add_if(shape.has(Algorithm::leaky_bucket), "leaky_bucket");
  add_if(shape.has(Algorithm::sliding_window), "sliding_window");
  add_if(shape.has(Algorithm::sliding_log), "sliding_log");
  add_if(shape.has(Algorithm::concurrency), "concurrency");
  add_if(shape.lone || shape.cross_slot, "read_string");
  names.emplace_back(shape.lone ? "lone" : "program");
  if (shape.lone) return names;

  const bool records = shape.has(WireVerb::decide_and_record);
  names.emplace_back(shape.cross_slot ? "read_apart" : "read_together");
  add_if(shape.has(WireVerb::acquire) || shape.has(WireVerb::peek) || records, "decide");
  add_if(records, "record");
  add_if(shape.has(WireVerb::acquire_each), "run");
  add_if(corrects(shape), "revisit");
  add_if(shape.has(WireVerb::reset), "reset");
  add_if(shape.has(WireVerb::decide_with_blocks) || shape.has(WireVerb::settle_and_clear), "erase");
  add_if(shape.has(WireVerb::decide_with_blocks), "block");
  add_if(shape.has(WireVerb::settle_and_clear), "clear");
  if (shape.has(WireVerb::shared))
    names.insert(names.end(), {"adaptation", "fair_shares", "shared"});
  add_if(shape.has(WireVerb::attend), "attend");
  names.emplace_back("batch");
  return names;
}

/// If the line is `local A, B = 1, 2`, with names in capitals, adds those and returns true.
bool take_constants(const std::string& line, Constants& constants) {
  static const RE2 definition(" *local ([A-Z_, ]+) = (.+)");
  std::string names;
  std::string values;
  if (!RE2::FullMatch(line, definition, &names, &values)) return false;
  const std::vector<std::string> each_value = absl::StrSplit(values, ", ");
  std::size_t place = 0;
  for (const auto name : absl::StrSplit(names, ", "))
    constants[std::string(name)] = '(' + each_value.at(place++) + ')';
  return true;
}

std::string with_constants_in_place(const std::string& text, Constants constants) {
  static const RE2 next_word(R"((\W*)(\w+))");
  std::string out;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  for (const std::string& line : lines) {
    if (take_constants(line, constants)) continue;
    re2::StringPiece rest(line);
    for (std::string gap, word; RE2::Consume(&rest, next_word, &gap, &word);) {
      const auto found = constants.find(word);
      out.append(gap).append(found == constants.end() ? word : found->second);
    }
    out.append(rest.data(), rest.size()).push_back('\n');
  }
  return out;
}

// With the shebang, a full or read-only Redis refuses the script before it has written anything.
std::string whole_script(std::string text, const FileNames& names, ScriptShape shape) {
  for (const std::string_view name : names) text += lua_file(name);
  const auto boolean = [](bool value) { return value ? "true" : "false"; };
  return (shape.cross_slot ? "#!lua flags=allow-cross-slot-keys\n" : "#!lua\n") +
         with_constants_in_place(text, {{"CORRECTS", boolean(corrects(shape))},
                                        {"SHARES", boolean(shape.has(WireVerb::shared))},
                                        {"CROSS_SLOT", boolean(shape.cross_slot)},
                                        {"MAY_GET", boolean(shape.may_get)}});
}

std::string sha_of(std::string_view source) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(reinterpret_cast<const unsigned char*>(source.data()), source.size(), hash.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

}  // namespace

Scripts::Scripts(std::string_view clock)
    : clock_(clock.empty() ? lua_file("clock") : clock),
      news_(whole_script(clock_, {"news"}, {})),
      amend_(whole_script(clock_, {"amend"}, {})) {}

const Script& Scripts::of(ScriptShape shape) {
  if (const auto found = made_.find(shape); found != made_.end()) return found->second;
  if (made_.size() >= kMostShapes && !shape.lone) shape.algorithms = shape.verbs = UINT16_MAX;
  const auto [place, is_new] = made_.try_emplace(shape);
  Script& script = place->second;
  if (is_new) {
    script.source = whole_script(clock_, files_for(shape), shape);
    script.sha = sha_of(script.source);
  }
  return script;
}

std::string Scripts::probe(bool cross_slot) const {
  return whole_script(clock_, {"probe"}, {.cross_slot = cross_slot});
}

}  // namespace sluice::detail
