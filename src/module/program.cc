#include "module/program.h"

#include "algorithms/sliding_window.h"
#include "rules/bounds.h"
#include "store/redis/protocol/values.h"

namespace sluice::module {
namespace {

using detail::Algorithm;
using detail::kLatestTime;
using detail::kMaxAmount;
using detail::Quota;
using detail::WireVerb;

// A client's largest batch is 1,024 like requests of 64 checks each.
constexpr std::int64_t kMostRequests = 1024;
constexpr std::int64_t kMostWork = 2 * kMostRequests * detail::kMaxMatchingRules;
constexpr std::size_t kMostBytes = 65'536;

class ProgramReader {
 public:
  ProgramReader(std::string_view bytes, std::size_t key_count,
                std::span<const std::string_view> notes)
      : rest_(bytes), keys_(static_cast<std::int64_t>(key_count)), notes_(notes) {}

  std::optional<Program> read() {
    require(rest_.size() <= kMostBytes);
    strings_ = number(0, keys_);
    for (auto count = number(0, kMostBytes); ok_ && count > 0; --count) read_quota();
    program_.entries.reserve(static_cast<std::size_t>(keys_));
    program_.checks.reserve(static_cast<std::size_t>(keys_));
    while (ok_ && !rest_.empty()) read_entry();
    if (!ok_) return std::nullopt;
    return std::move(program_);
  }

 private:
  struct ListedBlock {
    std::size_t check = 0;
    KeyIndex key = 0;
    std::string_view steps;
  };

  struct ListedSharing {
    /// How many of the entry's checks are left from this one on.
    std::size_t left = 0;
    std::array<std::optional<KeyIndex>, 3> keys;
    detail::Sharing sharing;
  };

  bool require(bool condition) { return ok_ = ok_ && condition; }

  std::int64_t number(std::int64_t least, std::int64_t most) {
    const std::optional<std::int64_t> value = detail::read_double(rest_);
    if (!require(value && *value >= least && *value <= most)) return least;
    rest_.remove_prefix(sizeof(double));
    return *value;
  }

  bool flag() { return number(0, 1) == 1; }
  std::int64_t any_number() { return number(-kLatestTime, kLatestTime); }

  void read_own_numbers(Check& check) {
    Quota& quota = check.claim.quota;
    if (quota.algorithm == Algorithm::fixed_window) {
      check.period = {.start = any_number(), .end = number(0, kLatestTime)};
      quota.from_first_request = check.period.start < 0;
    } else if (quota.algorithm == Algorithm::sliding_window) {
      const std::int64_t most = std::min<Micros>(detail::kMaxBuckets, quota.window);
      quota.buckets = static_cast<std::int32_t>(number(1, most));
      quota.strict = number(quota.buckets, quota.buckets + 1) > quota.buckets;
    } else {
      quota.depth = number(0, kMaxAmount);
      quota.depth_fraction = number(0, quota.window - 1);
    }
  }

  void read_quota() {
    Check& check = quotas_.emplace_back();
    Quota& quota = check.claim.quota;
    quota.algorithm = static_cast<Algorithm>(number(1, detail::kLastAlgorithm));
    quota.limit = number(0, kMaxAmount);
    quota.window = number(detail::kMillisecond, detail::kMaxWindow);
    read_own_numbers(check);
    number(quota.capacity(), quota.capacity());
    check.claim.shadow = flag();
    check.claim.counts_attempts = flag();
    require(!check.claim.counts_attempts || quota.algorithm != Algorithm::concurrency);
  }

  /// Slots 1, 2, ... are the strings, and -1, -2, ... the sorted sets that follow them.
  KeyIndex key_at(std::int64_t slot) {
    require(slot != 0);
    return static_cast<KeyIndex>(slot > 0 ? slot - 1 : strings_ - slot - 1);
  }

  KeyIndex key(bool sorted_set) {
    return key_at(sorted_set ? number(strings_ - keys_, -1) : number(1, strings_));
  }

  std::optional<Record> optional_record() {
    const std::int64_t slot = number(0, strings_);
    const Micros lifetime = number(0, kLatestTime);
    if (slot == 0) return std::nullopt;
    return Record{.key = key_at(slot), .lifetime = lifetime};
  }

  /// Notes are counted from 2, after the program; 0 is none.
  std::string_view note() {
    const std::int64_t place = number(0, std::ssize(notes_) + 1);
    return require(place != 1) && place > 0 ? notes_[static_cast<std::size_t>(place - 2)] : "";
  }

  void read_head(Entry& entry) {
    switch (entry.verb) {
      case WireVerb::acquire:
      case WireVerb::peek:
        entry.charging = entry.verb == WireVerb::acquire;
        entry.count = number(1, kMostRequests);
        break;
      case WireVerb::decide_and_record:
      case WireVerb::decide_with_blocks:
        entry.charging = flag();
        entry.ticket = optional_record();
        entry.id = optional_record();
        entry.note = note();
        break;
      case WireVerb::settle:
      case WireVerb::settle_and_clear:
      case WireVerb::renew:
        entry.ticket = optional_record();
        require(entry.ticket.has_value());
        break;
      case WireVerb::attend:
        entry.id = {.key = key(true), .lifetime = number(0, kLatestTime)};
        entry.note = note();
        break;
      case WireVerb::reset:
      case WireVerb::refund:
      case WireVerb::acquire_each:
      case WireVerb::shared:
        break;
    }
  }

  void read_check(WireVerb verb) {
    if (verb == WireVerb::reset) {
      program_.checks.push_back({.key = key_at(number(strings_ - keys_, strings_))});
      return;
    }
    const auto place = static_cast<std::size_t>(number(1, std::ssize(quotas_)) - 1);
    if (!require(verb != WireVerb::attend)) return;
    Check& check = program_.checks.emplace_back(quotas_[place]);
    check.key = key(is_sorted_set(check.claim.quota.algorithm));
    check.claim.cost = number(0, kMaxAmount);
    if (verb <= WireVerb::decide_and_record || verb == WireVerb::decide_with_blocks) return;
    check.actual = number(0, kMaxAmount);
    check.mark = {.at = any_number(), .serial = any_number()};
  }

  std::vector<ListedBlock> read_blocks(WireVerb verb) {
    std::vector<ListedBlock> blocks;
    if (verb != WireVerb::decide_with_blocks && verb != WireVerb::settle_and_clear) return blocks;
    for (auto count = number(1, detail::kMaxMatchingRules); ok_ && count > 0; --count) {
      blocks.push_back({.check = static_cast<std::size_t>(number(0, kMostBytes)),
                        .key = key(false),
                        .steps = note()});
    }
    return blocks;
  }

  detail::BlockSteps read_steps(std::string_view bytes) {
    require(!bytes.empty() && bytes.size() <= detail::kMaxBlockSteps * sizeof(double));
    std::vector<Micros> steps;
    for (std::size_t at = 0; ok_ && at < bytes.size(); at += sizeof(double)) {
      steps.push_back(detail::read_double(bytes.substr(at)).value_or(0));
      require(steps.back() >= detail::kMillisecond && steps.back() <= detail::kMaxWindow);
    }
    return std::make_shared<const std::vector<Micros>>(std::move(steps));
  }

  void attach(const ListedBlock& block, const Entry& entry) {
    const std::span<Check> checks = program_.checks_of(entry);
    if (!require(block.check < checks.size())) return;
    Check& check = checks[block.check];
    require(check.claim.quota.algorithm != Algorithm::concurrency);
    check.block_key = block.key;
    if (entry.verb == WireVerb::decide_with_blocks) check.claim.block = read_steps(block.steps);
  }

  void read_body(Entry entry) {
    const std::vector<ListedBlock> blocks = read_blocks(entry.verb);
    read_head(entry);
    entry.first_check = program_.checks.size();
    while (ok_ && !rest_.empty()) read_check(entry.verb);
    entry.end_check = program_.checks.size();
    for (const ListedBlock& block : blocks) attach(block, entry);
    work_ += entry.count * std::ssize(program_.checks_of(entry));
    program_.entries.push_back(entry);
  }

  std::optional<KeyIndex> optional_key() {
    const std::int64_t slot = number(0, strings_);
    return slot == 0 ? std::nullopt : std::optional(key_at(slot));
  }

  ListedSharing read_sharing() {
    using detail::Membership;
    using detail::Pushback;
    ListedSharing listed{.left = static_cast<std::size_t>(number(1, detail::kMaxMatchingRules))};
    auto& [adaptation, crowd, member] = listed.keys;
    adaptation = optional_key();
    const detail::Adapting adapt{.floor = number(0, kMaxAmount),
                                 .pushback = {.kind = static_cast<Pushback::Kind>(number(0, 2)),
                                              .pause = number(0, Pushback::kLongestPause)}};
    crowd = optional_key();
    member = optional_key();
    const Membership fair{.id = number(0, Membership::kMaxId),
                          .weight = number(1, Membership::kMaxWeight),
                          .headroom = number(0, Membership::kWholeCapacity),
                          .yields = flag()};
    require(crowd.has_value() == member.has_value());
    if (adaptation) listed.sharing.adapt = adapt;
    if (crowd) listed.sharing.fair = fair;
    return listed;
  }

  void read_shared(Entry entry) {
    entry.verb = static_cast<WireVerb>(number(1, static_cast<int>(WireVerb::settle_and_clear)));
    require(entry.verb != WireVerb::reset && entry.verb != WireVerb::acquire_each);
    // Only the script needs to be told whether that verb charges, and the size of its checks.
    flag();
    number(3, 6);
    std::vector<ListedSharing> all;
    for (auto count = number(1, detail::kMaxMatchingRules); ok_ && count > 0; --count)
      all.push_back(read_sharing());
    read_body(entry);
    const std::span<Check> checks = program_.checks_of(program_.entries.back());
    for (ListedSharing& listed : all) {
      if (!require(listed.left <= checks.size() && program_.entries.back().count == 1)) return;
      Check& check = checks[checks.size() - listed.left];
      const detail::Claim& claim = check.claim;
      require(can_be_shared(claim.quota.algorithm) && !check.block_key && !claim.counts_attempts);
      check.shared_keys = listed.keys;
      check.claim.sharing = std::make_shared<const detail::Sharing>(std::move(listed.sharing));
    }
  }

  /// Becomes one acquire for each slot.
  void read_run(Entry entry) {
    entry.verb = WireVerb::acquire;
    entry.charging = true;
    read_check(entry.verb);
    if (!ok_) return;
    Check check = program_.checks.back();
    program_.checks.pop_back();
    const auto last = static_cast<KeyIndex>(number(1, strings_) - 1);
    for (require(check.key <= last); ok_ && check.key <= last; ++check.key, ++work_) {
      entry.first_check = program_.checks.size();
      entry.end_check = entry.first_check + 1;
      program_.checks.push_back(check);
      program_.entries.push_back(entry);
    }
  }

  void read_entry() {
    Entry entry;
    entry.verb = static_cast<WireVerb>(number(1, static_cast<int>(WireVerb::shared)));
    const auto size = sizeof(double) * static_cast<std::size_t>(number(0, kMostBytes));
    entry.deadline = any_number();
    if (!require(size <= rest_.size())) return;
    const std::string_view next = rest_.substr(size);
    rest_ = rest_.substr(0, size);
    if (entry.verb == WireVerb::shared) {
      read_shared(entry);
    } else {
      entry.verb == WireVerb::acquire_each ? read_run(entry) : read_body(entry);
    }
    require(work_ <= kMostWork && rest_.empty());
    rest_ = next;
  }

  std::string_view rest_;
  std::int64_t keys_;
  std::span<const std::string_view> notes_;
  std::int64_t strings_ = 0;
  std::int64_t work_ = 0;
  std::vector<Check> quotas_;
  Program program_;
  bool ok_ = true;
};

}  // namespace

std::optional<Program> read_program(std::string_view bytes, std::size_t key_count,
                                    std::span<const std::string_view> notes) {
  return ProgramReader(bytes, key_count, notes).read();
}

}  // namespace sluice::module
