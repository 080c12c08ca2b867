#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>
#include <string>
#include <vector>

#include "replay/amounts.h"
#include "replay/clients.h"
#include "replay/fields.h"
#include "wire/requests.h"

namespace sluice::replay {

/// Makes a request of the named values in an entry of a trace, whatever its format.
class RequestBuilder {
 public:
  explicit RequestBuilder(Fields fields)
      : fields_(std::move(fields)), clients_(fields_.derivation()) {}
  RequestBuilder(const RequestBuilder&) = delete;
  RequestBuilder& operator=(const RequestBuilder&) = delete;

  [[nodiscard]] const Fields& fields() const { return fields_; }
  /// What a field is for. It then counts as found in the trace.
  const Meanings& meet(const std::string& field);

  void start(std::int64_t line);
  /// The value must last until the request is built. An empty one adds nothing.
  void add(const Meaning& meaning, std::string_view value);
  void add(const Meanings& meanings, std::string_view value) {
    for (const Meaning& meaning : meanings) add(meaning, value);
  }
  /// Whether anything but a time was added.
  [[nodiscard]] bool has_more_than_time() const;

  /// Both throw wire::BadRequest.
  [[nodiscard]] std::string time() const;
  void build(wire::AcquireRequest& request, Commas commas, bool address_may_be_list = false);

  /// Sorted. Only the first few hundred are kept.
  [[nodiscard]] std::vector<std::string> fields_found() const;
  /// A complaint for each mapped field that was not met.
  [[nodiscard]] std::vector<std::string> unmet_mappings() const;
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Value {
    const Meaning* meaning;
    std::string_view text;
  };

  [[nodiscard]] bool is_outranked(const Meaning& meaning) const;

  Fields fields_;
  Clients clients_;
  absl::flat_hash_map<std::string, const Meanings*> met_;
  /// By keyword.
  std::set<std::string> met_with_meaning_;
  std::int64_t line_ = 0;
  /// The mapped ones come last, so that they replace what a path gives.
  std::vector<Value> values_;
  std::string redaction_note_;
};

/// Shortened if there are many.
std::string list_of_names(const std::vector<std::string>& names);

}  // namespace sluice::replay
