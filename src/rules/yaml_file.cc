#include "rules/yaml_file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <fstream>

#include "sluice/error.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;

void check_size(std::string_view bytes, std::string_view source) {
  if (bytes.size() <= kMaxFileBytes) return;
  throw ConfigError("", fmt::format("{}: the file may have at most 4 MiB", source));
}

}  // namespace

std::string read_small_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes;
  for (std::array<char, 65'536> block{}; stream && bytes.size() <= kMaxFileBytes;) {
    stream.read(block.data(), std::ssize(block));
    bytes.append(block.data(), static_cast<std::size_t>(stream.gcount()));
  }
  if (!stream.is_open() || stream.bad()) {
    throw ConfigError("", fmt::format("{}: cannot read the file: {}", file.string(),
                                      std::generic_category().message(errno)));
  }
  check_size(bytes, file.string());
  return bytes;
}

std::string read_secret_file(const std::filesystem::path& file) {
  std::string text = read_small_file(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  absl::StripAsciiWhitespace(&text);
  if (text.empty() || text.find('\0') != std::string::npos)
    throw ConfigError("", file.string() + ": must hold a secret, as text in UTF-8");
  return text;
}

std::vector<YamlField> all_documents(std::string_view yaml, YamlSource& source) {
  check_size(yaml, source.name);
  std::vector<YamlField> documents;
  for (const YamlNode* root : parse_yaml(yaml, source.name, source.nodes))
    documents.emplace_back(source, *root, documents.empty() ? 1 : root->line);
  return documents;
}

YamlField only_document(std::string_view yaml, YamlSource& source) {
  const std::vector<YamlField> documents = all_documents(yaml, source);
  if (documents.size() == 1) return documents.front();
  throw ConfigError("", documents[1].place() + ": a second document starts here; keep only one");
}

}  // namespace sluice::detail
