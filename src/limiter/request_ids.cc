#include "limiter/request_ids.h"

#include <algorithm>

#include "rules/keys.h"
#include "support/access.h"
#include "support/bytes.h"
#include "support/crypto.h"

namespace sluice::detail {

std::string id_key(std::string_view id) { return hash_tag(id) + "#id:" + digest(id); }

std::string request_digest(const Attributes& attributes, const Cost& cost) {
  auto values = Access::data(attributes);
  auto amounts = Access::data(cost);
  std::ranges::sort(values);
  std::ranges::sort(amounts);
  ByteWriter out;
  out.varint(std::ssize(values));
  for (const auto& [name, value] : values) out.text(name).text(value);
  for (const auto& [unit, amount] : amounts) {
    if (amount != (unit == kRequests ? 1 : 0)) out.text(unit).varint(amount);
  }
  return digest(out.take());
}

}  // namespace sluice::detail
