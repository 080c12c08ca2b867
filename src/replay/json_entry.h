#pragma once

#include <boost/json/object.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "replay/request_builder.h"

namespace sluice::replay {

/// One JSON object of a trace: an acquire body, or a log's entry with any fields.
class JsonEntry {
 public:
  explicit JsonEntry(RequestBuilder& builder) : builder_(builder) {}

  /// Hands its fields to the builder, and sets what an acquire body states. Returns false if it is
  /// a program's message. Throws wire::BadRequest.
  bool read(std::string_view text, wire::AcquireRequest& request);

 private:
  /// Returns whether it is an acquire body.
  bool read_stated(const boost::json::object& entry, wire::AcquireRequest& request) const;
  void flatten(const std::string& name, const boost::json::value& value);

  RequestBuilder& builder_;
  /// By dotted name.
  std::vector<std::pair<std::string, std::string>> values_;
};

}  // namespace sluice::replay
