// A route that no API here has. Its reply may still report usage in the words of one of them.
#include <utility>
#include <vector>

#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

class AnyReader final : public ReplyReader {
 public:
  explicit AnyReader(const ProxyPolicy& policy) : ReplyReader(policy) {
    for (const ModelApi* api : kModelApis) readers_.push_back(api->make_reader(policy));
  }

  void on_value(Path path, Kind kind, double number) override {
    for (const auto& reader : readers_) reader->on_value(path, kind, number);
  }

  void on_text(Path path, std::string_view piece, bool last) override {
    for (const auto& reader : readers_) reader->on_text(path, piece, last);
  }

  // Failures are not taken over, since an ordinary service may mean anything by "error".
  void end_text() override {
    for (const auto& reader : readers_) {
      reader->end_text();
      const Report found = std::exchange(reader->report, {});
      report.output_text = std::max(report.output_text, found.output_text);
      if (found.counts.least() <= report.counts.least()) continue;
      report.counts = found.counts;
      report.stage = found.stage;
    }
  }

 private:
  std::vector<std::unique_ptr<ReplyReader>> readers_;
};

}  // namespace

constexpr ModelApi kUnknownApi{.make_reader = make_reader<AnyReader>};

}  // namespace sluice::server
