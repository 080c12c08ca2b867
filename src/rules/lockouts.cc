#include "rules/lockouts.h"

#include <fmt/format.h>

#include "sluice/error.h"

namespace sluice::detail {
namespace {

void check_block(const RuleSpec& rule, const std::vector<std::chrono::milliseconds>& steps) {
  if (rule.algorithm == Algorithm::concurrency)
    throw ConfigError("block", "is for rate limits, not for concurrency; remove it");
  if (rule.shards > 1)
    throw ConfigError("block", "needs the key's whole count in one place; remove it, or shards");
  if (rule.local.prefetch)
    throw ConfigError("block", "cannot stop prefetched quota; remove it, or local.prefetch");
  if (steps.empty() || steps.size() > kMaxBlockSteps)
    throw ConfigError("block", "must list from 1 to 16 durations, like [15m, 1h, 1d]");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i] < std::chrono::milliseconds(1) || steps[i] > std::chrono::days(366))
      throw ConfigError(fmt::format("block[{}]", i), "must be from 1ms to 366d");
  }
}

}  // namespace

void check_lockout(const RuleSpec& rule) {
  if (rule.block) check_block(rule, *rule.block);
  if (!rule.clear_on_success) return;
  if (rule.count != Count::failures) throw ConfigError("clear_on_success", "needs count: failures");
  if (rule.shards > 1)
    throw ConfigError("clear_on_success", "would clear only one shard; remove it, or shards");
}

BlockSteps block_steps_of(const RuleSpec& rule) {
  if (!rule.block) return nullptr;
  std::vector<Micros> steps;
  steps.reserve(rule.block->size());
  for (const auto step : *rule.block) steps.push_back(step.count() * kMillisecond);
  return std::make_shared<const std::vector<Micros>>(std::move(steps));
}

}  // namespace sluice::detail
