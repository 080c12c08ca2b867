#pragma once

#include "rules/yaml_field.h"
#include "server/models/base/reply_reader.h"

// What OpenAI's APIs, and the servers that imitate them, have in common.
namespace sluice::server {

inline constexpr detail::Words<3> kOpenAiCaps = {"max_tokens", "max_completion_tokens",
                                                 "max_output_tokens"};
inline constexpr detail::Words<2> kOpenAiChoices = {"n", "best_of"};

/// Reads a count at `path` within a usage object, in the words of either API.
inline void read_openai_usage(JsonScanner::Path path, detail::Amount count, Counts& counts) {
  if (path.size() == 1) {
    if (is_one_of(path[0], {"prompt_tokens", "input_tokens"})) counts.input = count;
    if (is_one_of(path[0], {"completion_tokens", "output_tokens"})) counts.output = count;
    if (path[0] == "total_tokens") counts.total = count;
  } else if (path.size() != 2 ||
             !is_one_of(path[0], {"prompt_tokens_details", "input_tokens_details"})) {
    return;
  }
  // The first name of each kind is OpenAI's, and the others those of compatible servers.
  if (is_one_of(path.back(),
                {"cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"}))
    counts.cache_read = std::max(counts.cache_read, count);
  if (is_one_of(path.back(), {"cache_write_tokens", "cache_creation_input_tokens"}))
    counts.cache_write = std::max(counts.cache_write, count);
}

}  // namespace sluice::server
