#include "server/identity/targets.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

#include "server/http/head.h"

namespace sluice::server {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (unsigned char value = 0;
        byte == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], text.data() + i + 3, value, 16).ptr == text.data() + i + 3) {
      byte = value;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::string normal_path(std::string_view target) {
  target = target.substr(0, std::min(target.find('?'), target.find('#')));
  if (const std::size_t scheme =
          target.starts_with('/') ? std::string_view::npos : target.find("://");
      scheme != std::string_view::npos) {
    target.remove_prefix(std::min(target.size(), target.find('/', scheme + 3)));
  }
  std::string decoded = percent_decoded(target);
  // Some servers take these for slashes.
  std::ranges::replace(decoded, '\\', '/');
  std::string path;
  bool names_folder = true;
  for (std::string_view rest = decoded; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    names_folder = segment.empty() || segment == "." || segment == "..";
    if (segment == ".." && !path.empty()) path.resize(path.rfind('/'));
    if (!names_folder) path.append("/").append(segment);
  }
  if (names_folder || decoded.ends_with('/')) path += '/';
  return path;
}

std::string normal_host(std::string_view authority) {
  std::string host(authority.substr(
      0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':')));
  if (host.ends_with('.')) host.pop_back();
  absl::AsciiStrToLower(&host);
  return host;
}

std::vector<std::string> query_values(std::string_view target, std::string_view name) {
  const auto decoded = [](std::string_view text) {
    std::string spaced(text);
    std::ranges::replace(spaced, '+', ' ');
    return percent_decoded(spaced);
  };
  std::vector<std::string> values;
  target = take_until(target, '#');
  take_until(target, '?');
  while (!target.empty()) {
    std::string_view pair = take_until(target, '&');
    if (decoded(take_until(pair, '=')) == name) values.push_back(decoded(pair));
  }
  return values;
}

}  // namespace sluice::server
