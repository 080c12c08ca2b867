#include "store/redis/protocol/script.h"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>

#include <array>

namespace sluice::detail {
namespace {

// With the shebang, a full or read-only Redis refuses the script before it has written anything.
std::string whole_script(std::string_view clock, std::string_view body) {
  return std::string("#!lua\n").append(clock.empty() ? kClockLua : clock).append(body);
}

}  // namespace

Script::Script(std::string_view clock)
    : source(whole_script(clock, kBatchLua)), news_source(whole_script(clock, kNewsLua)) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(reinterpret_cast<const unsigned char*>(source.data()), source.size(), hash.data());
  sha = absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

}  // namespace sluice::detail
