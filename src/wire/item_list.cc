#include "wire/item_list.h"

#include <fmt/format.h>

#include <boost/json/parser.hpp>

#include "wire/json_fields.h"
#include "wire/requests.h"

namespace sluice::wire {
namespace {

// Above the largest valid item, with every byte escaped.
constexpr std::size_t kMaxItemBytes = std::size_t{2} << 20;

/// Steps over the outer punctuation itself, and leaves each value inside to the JSON parser.
class ItemReader {
 public:
  using Take = std::function<void(const json::object&)>;

  ItemReader(std::string_view body, const Take& take) : rest_(body), take_(take) {}

  void read() {
    if (skip('[')) {
      read_list();
    } else if (skip('{')) {
      read_item_or_page();
    } else {
      refuse("body", "must be a JSON object, or a list of them");
    }
    skip_space();
    if (!rest_.empty()) refuse_syntax(json::error::extra_data);
  }

 private:
  void read_list() {
    if (skip(']')) return;
    bool more = true;
    for (std::size_t index = 0; more; ++index) {
      const json::value item = next_value();
      more = skip(',');
      if (!item.is_object()) refuse(fmt::format("[{}]", index), "must be a JSON object");
      try {
        take_(item.get_object());
      } catch (const BadRequest& error) {
        if (index == 0 && !more) throw;
        throw in_item(index, error);
      }
    }
    expect(']');
  }

  void read_item_or_page() {
    json::object fields;
    bool is_page = false;
    const std::size_t start = rest_.size();
    for (bool first = true; !skip('}'); first = false) {
      if (!first) expect(',');
      const json::value name = next_value();
      if (!name.is_string()) refuse_syntax(json::error::syntax);
      expect(':');
      if (name.get_string() == "items") {
        if (!skip('[')) refuse("items", "must be a list");
        read_list();
        is_page = true;
      } else {
        fields[name.get_string()] = next_value();
        if (!is_page && start - rest_.size() > kMaxItemBytes) refuse_large_item();
      }
      if (is_page) read_fields(fields, Names<2>{"items", "cursor"}, [](auto&&...) {});
    }
    if (!is_page) take_(fields);
  }

  static BadRequest in_item(std::size_t index, const BadRequest& error) {
    const std::string_view message = error.what();
    return {
        fmt::format("[{}].{}", index, error.field()),
        fmt::format("[{}]{}{}", index, message.starts_with(error.field()) ? "." : ": ", message)};
  }

  [[noreturn]] static void refuse_large_item() {
    refuse("body", fmt::format("has an item larger than {} bytes", kMaxItemBytes));
  }

  json::value next_value() {
    boost::system::error_code error;
    parser_.reset();
    const std::size_t used = parser_.write_some(rest_.substr(0, kMaxItemBytes), error);
    if (error == json::error::incomplete && rest_.size() > kMaxItemBytes) refuse_large_item();
    if (error) refuse_syntax(error);
    rest_.remove_prefix(used);
    return parser_.release();
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool skip(char mark) {
    skip_space();
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char mark) {
    if (!skip(mark)) refuse_syntax(rest_.empty() ? json::error::incomplete : json::error::syntax);
  }

  std::string_view rest_;
  const Take& take_;
  json::parser parser_{{}, body_options()};
};

}  // namespace

void read_items(std::string_view body, const std::function<void(const json::object&)>& take) {
  ItemReader(without_byte_order_mark(body), take).read();
}

}  // namespace sluice::wire
