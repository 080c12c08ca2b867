#include "server/forms/targets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "server/http/head.h"

namespace sluice::server {

namespace {

std::string_view path_part(std::string_view target) {
  target = target.substr(0, std::min(target.find('?'), target.find('#')));
  if (const std::size_t scheme =
          target.starts_with('/') ? std::string_view::npos : target.find("://");
      scheme != std::string_view::npos) {
    target.remove_prefix(std::min(target.size(), target.find('/', scheme + 3)));
  }
  return target;
}

std::string_view query_part(std::string_view target) {
  target = take_until(target, '#');
  take_until(target, '?');
  return target;
}

std::string form_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decoded(spaced);
}

/// False also for some that are, such as one with a segment that starts with a dot.
bool is_already_normal(std::string_view path) {
  char before = 0;
  for (const char byte : path) {
    if (byte == '%' || byte == '\\' || (before == '/' && (byte == '/' || byte == '.')))
      return false;
    before = byte;
  }
  return path.starts_with('/');
}

}  // namespace

std::string literal_path(std::string_view target) {
  std::string path;
  for (std::string_view rest = target = path_part(target); !rest.empty();) {
    const std::string segment = percent_decoded(take_until(rest, '/'));
    if (!segment.empty() && segment != ".")
      path += "/" + absl::StrReplaceAll(segment, {{"/", "%2F"}});
  }
  return path.empty() || target.ends_with('/') ? path + '/' : path;
}

std::string normal_path(std::string_view target) {
  if (const std::string_view path = path_part(target); is_already_normal(path))
    return std::string(path);
  std::string decoded = percent_decoded(path_part(target));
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

std::string without_path_parameters(std::string_view target) {
  std::string path;
  bool in_parameter = false;
  for (const char byte : path_part(target)) {
    in_parameter = byte == ';' || (in_parameter && byte != '/');
    if (!in_parameter) path += byte;
  }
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
  std::vector<std::string> values;
  for (std::string_view rest = query_part(target); !rest.empty();) {
    std::string_view pair = take_until(rest, '&');
    if (form_decoded(take_until(pair, '=')) == name) values.push_back(form_decoded(pair));
  }
  return values;
}

std::string without_parameter(std::string_view target, std::string_view name) {
  std::string kept(take_until(target, '?'));
  for (char separator = '?'; !target.empty();) {
    const std::string_view pair = take_until(target, '&');
    if (form_decoded(pair.substr(0, pair.find('='))) != name)
      kept.append(1, std::exchange(separator, '&')).append(pair);
  }
  return kept;
}

std::vector<std::string> query_names(std::string_view target) {
  std::vector<std::string> names;
  for (std::string_view rest = query_part(target); !rest.empty();) {
    if (std::string_view pair = take_until(rest, '&'); !pair.empty())
      names.push_back(form_decoded(take_until(pair, '=')));
  }
  return names;
}

}  // namespace sluice::server
