#include "rules/yaml_file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <fstream>
#include <sstream>

#include "sluice/error.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;

constexpr const char* kAdviceOnCr = "its lines end in CR alone; save it with LF or CRLF";

bool ends_lines_in_cr(std::string_view yaml) {
  return yaml.find('\r') != std::string_view::npos && yaml.find('\n') == std::string_view::npos;
}

const char* advice_on(std::string_view yaml) {
  const auto has = [&](std::string_view text) { return yaml.find(text) != std::string_view::npos; };
  if (ends_lines_in_cr(yaml)) return kAdviceOnCr;
  if (yaml.starts_with("```")) return "it starts with a Markdown fence; remove the ``` lines";
  if (has("\xC2\xA0")) return "it has a no-break space, as from a web page; use plain spaces";
  return "check brackets and quotes, and indent with spaces, not tabs";
}

void check_size(std::string_view bytes, std::string_view source) {
  if (bytes.size() <= kMaxFileBytes) return;
  throw ConfigError("", fmt::format("{}: the file may have at most 4 MiB", source));
}

/// yaml-cpp does not step over a stray comma between documents. It reports an empty document at
/// that place again and again, and LoadAll keeps them until memory runs out.
void refuse_stray_signs(std::string_view yaml) {
  struct Watch final : YAML::EventHandler {
    using Mark = YAML::Mark;
    using Text = const std::string&;
    using Style = YAML::EmitterStyle::value;

    void OnDocumentStart(const Mark& mark) override {
      if (std::exchange(last_start, mark.pos) == mark.pos)
        throw YAML::ParserException(mark, "a stray comma or other sign");
    }
    void OnDocumentEnd() override {}
    void OnNull(const Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
    void OnAlias(const Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
    void OnScalar(const Mark& /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/,
                  Text /*value*/) override {}
    void OnSequenceStart(const Mark& /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/,
                         Style /*style*/) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(const Mark& /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/,
                    Style /*style*/) override {}
    void OnMapEnd() override {}

    int last_start = -1;
  } watch;
  std::istringstream text{std::string(yaml)};
  for (YAML::Parser parser(text); parser.HandleNextDocument(watch);) {
  }
}

}  // namespace

std::string read_small_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(kMaxFileBytes + 1, '\0');
  stream.read(bytes.data(), std::ssize(bytes));
  if (!stream.is_open() || stream.bad()) {
    throw ConfigError("", fmt::format("{}: cannot read the file: {}", file.string(),
                                      std::generic_category().message(errno)));
  }
  bytes.resize(static_cast<std::size_t>(stream.gcount()));
  bytes.shrink_to_fit();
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

YAML::Node only_document(std::string_view yaml, std::string_view source) {
  check_size(yaml, source);
  const auto refuse = [&](const YAML::Mark& mark, std::string_view message) {
    return ConfigError("", fmt::format("{}:{}: {}", source, mark.line + 1, message));
  };
  try {
    refuse_stray_signs(yaml);
    std::optional<YAML::Node> found;
    for (const YAML::Node& document : YAML::LoadAll(std::string(yaml))) {
      if (document.IsNull()) continue;
      if (found) throw refuse(document.Mark(), "a second document starts here; keep only one");
      found = document;
    }
    // To the parser such a file is one line, so a comment at its start hides all the rest.
    if (!found && ends_lines_in_cr(yaml))
      throw refuse(YAML::Mark(), fmt::format("the file reads as empty: {}", kAdviceOnCr));
    return found.value_or(YAML::Node());
  } catch (const YAML::DeepRecursion& error) {
    throw refuse(error.mark, "the file is nested too deeply");
  } catch (const YAML::Exception& error) {
    throw refuse(error.mark,
                 fmt::format("this is not valid YAML: {}; {}", error.msg, advice_on(yaml)));
  }
}

}  // namespace sluice::detail
