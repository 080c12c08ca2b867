#include "rules/yaml_tree.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/parser.h>

#include <sstream>
#include <utility>

#include "rules/bounds.h"
#include "sluice/error.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMaxTagBytes = 1024;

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

[[noreturn]] void refuse_at(std::string_view source, int line, std::string_view message) {
  throw ConfigError("", fmt::format("{}:{}: {}", source, line, message));
}

/// yaml-cpp may hold all of a [list] or {mapping} as tokens, at some 250 bytes for each item,
/// before it reports the first value. So commas and brackets are counted before it starts. A value
/// has at most one of each.
void check_punctuation(std::string_view yaml, std::string_view source) {
  std::size_t commas = 0;
  std::size_t brackets = 0;
  int line = 1;
  for (const char sign : yaml) {
    if (sign == '\n') ++line;
    if (sign == ',') ++commas;
    if (sign == '[' || sign == '{') ++brackets;
    if (commas > kMaxFileValues || brackets > kMaxFileValues) {
      refuse_at(source, line,
                fmt::format("the file has more than {} {}", kMaxFileValues,
                            commas > brackets ? "commas" : "opening brackets"));
    }
  }
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  TreeBuilder(std::string_view source, std::deque<YamlNode>& nodes)
      : source_(source), nodes_(nodes) {}

  /// Of the documents that have content.
  [[nodiscard]] const std::vector<const YamlNode*>& roots() const { return roots_; }

  void OnDocumentStart(const Mark& mark) override {
    // yaml-cpp does not step over a stray comma between documents. It reports an empty document at
    // that place again and again.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray comma or other sign");
  }
  void OnDocumentEnd() override { anchors_.clear(); }

  void OnNull(const Mark& mark, Anchor anchor) override {
    add(YamlNode::Kind::null, mark, "", anchor);
  }
  void OnAlias(const Mark& mark, Anchor anchor) override { attach(*anchors_.at(anchor), mark); }
  void OnScalar(const Mark& mark, const std::string& tag, Anchor anchor,
                const std::string& value) override {
    const bool tagged = tag.size() > 1 && tag.starts_with('!');
    add(tagged ? YamlNode::Kind::tagged_scalar : YamlNode::Kind::scalar, mark, tag, anchor).text =
        tagged ? tag.substr(0, kMaxNameBytes) : value;
  }
  void OnSequenceStart(const Mark& mark, const std::string& tag, Anchor anchor,
                       Style /*style*/) override {
    open_.push_back(&add(YamlNode::Kind::list, mark, tag, anchor));
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapStart(const Mark& mark, const std::string& tag, Anchor anchor,
                  Style /*style*/) override {
    open_.push_back(&add(YamlNode::Kind::map, mark, tag, anchor));
  }
  void OnMapEnd() override { open_.pop_back(); }

 private:
  YamlNode& add(YamlNode::Kind kind, const Mark& mark, std::string_view tag, Anchor anchor) {
    // A %TAG directive is copied into each tag that uses it.
    if (tag.size() > kMaxTagBytes)
      refuse_at(source_, mark.line + 1, fmt::format("a tag has more than {} bytes", kMaxTagBytes));
    YamlNode& node = nodes_.emplace_back(YamlNode{.kind = kind, .line = mark.line + 1});
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &node;
    attach(node, mark);
    return node;
  }

  void attach(const YamlNode& node, const Mark& mark) {
    if (values_++ > kMaxFileValues) {
      refuse_at(source_, mark.line + 1,
                fmt::format("the file has more than {} values", kMaxFileValues));
    }
    if (!open_.empty()) {
      open_.back()->children.push_back(&node);
    } else if (node.kind != YamlNode::Kind::null) {
      roots_.push_back(&node);
    }
  }

  std::string_view source_;
  std::deque<YamlNode>& nodes_;
  std::vector<const YamlNode*> roots_;
  /// The lists and mappings that have begun and not ended, outermost first.
  std::vector<YamlNode*> open_;
  absl::flat_hash_map<Anchor, const YamlNode*> anchors_;
  std::size_t values_ = 0;
  int document_start_ = -1;
};

}  // namespace

std::vector<const YamlNode*> parse_yaml(std::string_view yaml, std::string_view source,
                                        std::deque<YamlNode>& nodes) {
  check_punctuation(yaml, source);
  TreeBuilder builder(source, nodes);
  try {
    std::istringstream text{std::string(yaml)};
    for (YAML::Parser parser(text); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::DeepRecursion& error) {
    refuse_at(source, error.mark.line + 1, "the file is nested too deeply");
  } catch (const YAML::Exception& error) {
    refuse_at(source, error.mark.line + 1,
              fmt::format("this is not valid YAML: {}; {}", error.msg, advice_on(yaml)));
  }
  if (!builder.roots().empty()) return builder.roots();
  // To the parser such a file is one line, so a comment at its start hides all the rest.
  if (ends_lines_in_cr(yaml))
    refuse_at(source, 1, fmt::format("the file reads as empty: {}", kAdviceOnCr));
  return {&nodes.emplace_back()};
}

}  // namespace sluice::detail
