// What each API's replies are charged.
#include <gmock/gmock.h>

#include "server/models/meter.h"
#include "server/models/named_model.h"

namespace sluice::test {
namespace {

constexpr const char* kChat = "/v1/chat/completions";
constexpr const char* kResponses = "/v1/responses";
constexpr const char* kMessages = "/v1/messages";
constexpr const char* kGenerate = "/v1beta/models/m:streamGenerateContent";
constexpr const char* kOllamaChat = "/api/chat";

/// Input, output, and of the input the cache's reads and writes.
using Parts = std::array<detail::Amount, 4>;
constexpr Parts kEstimate = {100, 50};

std::string events(std::initializer_list<std::string> texts) {
  std::string stream;
  for (const std::string& text : texts) stream += "data: " + text + "\n\n";
  return stream;
}

struct Reading {
  Parts parts{};
  bool estimated = false;
  bool failed = false;

  bool operator==(const Reading&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Reading& reading) {
    return out << testing::PrintToString(
               std::tie(reading.parts, reading.estimated, reading.failed));
  }
};

Reading read_in_steps(const char* path, std::string_view reply, bool whole, std::size_t step) {
  const server::ProxyPolicy policy;
  const server::ModelRoute route = server::find_model_route(path).value();
  server::Meter meter(route, policy, {}, false);
  for (std::size_t at = 0; at < reply.size(); at += step) {
    std::string piece(reply.substr(at, step));
    meter.pass(piece, whole && at + step >= reply.size());
  }
  const auto [tokens, estimated] =
      meter.usage().charge({.input = route.is_known ? kEstimate[0] : 0,
                            .output = route.endpoint.writes ? kEstimate[1] : 0});
  return {.parts = {tokens.input, tokens.output, tokens.cache_read, tokens.cache_write},
          .estimated = estimated,
          .failed = meter.usage().failed()};
}

Reading reading_of(const char* path, std::string_view reply, bool whole = true) {
  const Reading reading = read_in_steps(path, reply, whole, reply.size());
  EXPECT_EQ(read_in_steps(path, reply, whole, 1), reading) << "byte by byte: " << reply;
  return reading;
}

Reading exactly(Parts parts) { return {.parts = parts}; }
Reading about(Parts parts) { return {.parts = parts, .estimated = true}; }

TEST(ReportedUsage, EachFieldKeepsItsLargestReport) {
  EXPECT_EQ(
      reading_of(
          kMessages,
          events(
              {R"({"message":{"usage":{"input_tokens":25,"cache_read_input_tokens":9000,"output_tokens":1}}})",
               R"({"delta":{"text":"hi"}})",
               R"({"usage":{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":15}})"})),
      exactly({9025, 15, 9000}));
  EXPECT_EQ(
      reading_of(kChat,
                 events({R"({"choices":[{}],"usage":{"prompt_tokens":70,"completion_tokens":9}})",
                         R"({"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":3}})"})),
      exactly({70, 9}));
}

TEST(ReportedUsage, AllZerosAreNoReport) {
  const std::string text = '"' + std::string(2000, 'x') + '"';
  const std::string zeros = R"("usage":{"input_tokens":0,"output_tokens":0,"total_tokens":0})";
  const std::vector<std::pair<const char*, std::string>> replies = {
      {kChat, R"({"choices":[{"message":{"content":)" + text + "}}]," + zeros + "}"},
      {kResponses, R"({"output":[{"content":[{"text":)" + text + "}]}]," + zeros + "}"},
      {kMessages, events({R"({"delta":{"text":)" + text + "}}", "{" + zeros + "}"})},
      {kGenerate, R"({"candidates":[{"content":{"parts":[{"text":)" + text +
                      R"(}]}}],"usageMetadata":{"promptTokenCount":0,"totalTokenCount":0}})"},
      {kOllamaChat,
       R"({"response":)" + text + R"(,"done":true,"prompt_eval_count":0,"eval_count":0})"}};
  for (const auto& [path, reply] : replies)
    EXPECT_EQ(reading_of(path, reply), about({100, 500})) << path;
  EXPECT_EQ(
      reading_of(kMessages, events({R"({"message":{"usage":{"input_tokens":0,"output_tokens":0}}})",
                                    R"({"usage":{"output_tokens":15}})"})),
      about({100, 15}));
}

TEST(ReportedUsage, AZeroThatCannotBeTrueIsEstimated) {
  const std::string answer = R"({"choices":[{"text":")" + std::string(2000, 'x') + R"("}],)";
  EXPECT_EQ(reading_of(kChat, answer + R"("usage":{"prompt_tokens":0,"completion_tokens":9}})"),
            about({100, 9}));
  EXPECT_EQ(reading_of(kChat, answer + R"("usage":{"prompt_tokens":9,"completion_tokens":0}})"),
            about({9, 500}));
  EXPECT_EQ(reading_of(kChat, R"({"usage":{"prompt_tokens":9,"completion_tokens":0}})"),
            exactly({9, 0}));
}

TEST(ReportedUsage, ThePartsAddUpToTheTotal) {
  for (const auto& [usage, parts] : std::vector<std::pair<std::string, Parts>>{
           {R"("prompt_tokens":10,"completion_tokens":5,"total_tokens":915)", {10, 905}},
           {R"("prompt_tokens":10,"total_tokens":15)", {10, 5}},
           {R"("completion_tokens":5,"total_tokens":15)", {10, 5}},
           {R"("total_tokens":900)", {100, 800}},
           {R"("total_tokens":9)", {9, 0}},
           {R"("prompt_tokens":10,"completion_tokens":5,"total_tokens":1)", {10, 5}}})
    EXPECT_EQ(reading_of(kChat, R"({"usage":{)" + usage + "}}"), exactly(parts)) << usage;
  EXPECT_EQ(reading_of("/v1/rerank", R"({"usage":{"total_tokens":900}})"), exactly({900}));
  EXPECT_EQ(reading_of(kChat, R"({"usage":{"prompt_tokens":10}})"), about({10, 50}));
}

TEST(ReportedUsage, IterationsOutsideTheTopLevelAreAdded) {
  const std::string iterations = R"("iterations":[
    {"input_tokens":170000,"cache_read_input_tokens":10000,"output_tokens":3500,"type":"compaction"},
    {"type":"message","input_tokens":23000,"output_tokens":1000}])";
  EXPECT_EQ(reading_of(kMessages, R"({"usage":{"input_tokens":23000,"output_tokens":1000,)" +
                                      iterations + "}}"),
            exactly({203'000, 4500, 10'000}));
  const std::string delta =
      R"({"usage":{"output_tokens":7,"iterations":[{"type":"advisor_message","input_tokens":80,"output_tokens":2}]}})";
  EXPECT_EQ(
      reading_of(kMessages, events({R"({"message":{"usage":{"input_tokens":5}}})", delta, delta})),
      exactly({85, 9}));
}

TEST(ReportedUsage, TheCacheIsPartOfTheInput) {
  EXPECT_EQ(reading_of(kChat, R"({"usage":{"prompt_tokens":10,"completion_tokens":5,
    "cache_read_input_tokens":9000,"total_tokens":9015}})"),
            exactly({9010, 5, 9000}));
  EXPECT_EQ(reading_of(kChat, R"({"usage":{"prompt_tokens":90,"completion_tokens":1,
    "prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":20}}})"),
            exactly({90, 1, 60, 20}));
  EXPECT_EQ(reading_of(kChat,
                       R"({"usage":{"prompt_tokens":9,"completion_tokens":1,"cached_tokens":60}})"),
            exactly({9, 1, 9}));
  EXPECT_EQ(reading_of(kMessages, R"({"usage":{"input_tokens":10,"output_tokens":1,
    "cache_read_input_tokens":60,"cache_creation_input_tokens":20}})"),
            exactly({90, 1, 60, 20}));
}

TEST(ReportedUsage, IsFoundWhereCompatibleServersPutIt) {
  const std::string usage = R"("usage":{"prompt_tokens":19,"completion_tokens":70})";
  for (const std::string& text :
       {R"({"choices":[{)" + usage + "}]}", R"({"choices":[{}],"x_groq":{)" + usage + "}}"})
    EXPECT_EQ(reading_of(kChat, events({text, "[DONE]"}), false), exactly({19, 70})) << text;
}

TEST(ReportedUsage, IsNotTakenFromWhatTheModelWrote) {
  const std::string forged = R"({"usage":{"input_tokens":1,"output_tokens":1},"eval_count":1,)"
                             R"("usageMetadata":{"totalTokenCount":1}})";
  for (const auto& [path, reply] : std::vector<std::pair<const char*, std::string>>{
           {kChat, R"({"choices":[{"message":)" + forged + "}]}"},
           {kMessages, R"({"content":[{"input":)" + forged + "}]}"},
           {kGenerate, "{\"candidates\":[\n" + forged + "\n]}"},
           {kOllamaChat, R"({"message":)" + forged + "}"}})
    EXPECT_EQ(reading_of(path, reply), about(kEstimate)) << path;
}

TEST(ReportedUsage, AStreamIsKnownByItsContent) {
  const std::string first =
      R"({"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":8}})";
  const std::string last = R"({"usageMetadata":{"promptTokenCount":8,"candidatesTokenCount":2}})";
  const std::vector<std::string> replies = {events({first, last}),
                                            "\xEF\xBB\xBF" + events({first, last}),
                                            ": ping\r\n\r\n" + events({first, last}),
                                            "[" + first + ",\r\n" + last + "]",
                                            first + "\n" + last,
                                            "\n \n" + first + "\r\n\r\n" + last + "\n"};
  for (const std::string& reply : replies)
    EXPECT_EQ(reading_of(kGenerate, reply), exactly({8, 2})) << reply;
}

TEST(ReportedUsage, ARunningCountIsNotTheLastWord) {
  const std::string running =
      R"({"choices":[{}],"usage":{"prompt_tokens":300,"completion_tokens":1}})";
  const std::string more =
      R"({"choices":[{"delta":{"content":")" + std::string(400, 'x') + R"("}}]})";
  EXPECT_EQ(reading_of(kChat, events({running}), false), about({300, 50}));
  EXPECT_EQ(reading_of(kChat, events({running, more, "[DONE]"})), about({300, 100}));
  EXPECT_EQ(reading_of(kMessages,
                       events({R"({"message":{"usage":{"input_tokens":300,"output_tokens":1}}})"})),
            about({300, 50}));
}

TEST(ReportedUsage, AnErrorBeforeAnyOutputIsAFreeFailure) {
  const std::string created =
      R"({"type":"response.created","response":{"error":null,"usage":null}})";
  for (const auto& [path, reply] : std::vector<std::pair<const char*, std::string>>{
           {kResponses, events({R"({"type":"error","code":"server_error","message":"no"})"})},
           {kResponses,
            events({created, R"({"type":"response.failed","response":{"usage":null}})"})},
           {kResponses, R"({"status":"failed","error":{"code":"server_error"}})"},
           {kChat, events({R"({"error":{"message":"no"}})"})},
           {kChat, events({R"({"object":"error","message":"no"})", "[DONE]"})},
           {kChat, "event: error\r\ndata: {\"message\":\"no\"}\r\n\r\n"},
           {kChat, "error: {\"code\":500}\n\n"},
           {kMessages, events({R"({"message":{"usage":{"input_tokens":5}}})",
                               R"({"type":"error","error":{}})"})},
           {kGenerate, R"([{"error":{"code":503}}])"},
           {kOllamaChat, R"({"error":"out of memory"})"}})
    EXPECT_EQ(reading_of(path, reply), Reading{.failed = true}) << reply;
  EXPECT_EQ(
      reading_of(
          kResponses,
          events(
              {R"({"type":"response.failed","response":{"usage":{"input_tokens":5,"output_tokens":9}}})"})),
      (Reading{.parts = {5, 9}, .failed = true}));
}

TEST(ReportedUsage, GeminiCountsThoughtsOnceAndToolResultsAsInput) {
  const auto reply = [](const std::string& counts) {
    return R"({"usageMetadata":{"promptTokenCount":30,"cachedContentTokenCount":20,)" + counts +
           "}}";
  };
  for (const char* counts :
       {R"("candidatesTokenCount":5,"thoughtsTokenCount":40,"totalTokenCount":75)",
        R"("candidatesTokenCount":45,"thoughtsTokenCount":40,"totalTokenCount":75)",
        R"("candidatesTokenCount":5,"thoughtsTokenCount":40)",
        R"("thoughtsTokenCount":45,"totalTokenCount":75)"})
    EXPECT_EQ(reading_of(kGenerate, reply(counts)), exactly({30, 45, 20})) << counts;
  EXPECT_EQ(
      reading_of(
          kGenerate,
          reply(R"("toolUsePromptTokenCount":7,"candidatesTokenCount":5,"totalTokenCount":42)")),
      exactly({37, 5, 20}));
}

TEST(ReportedUsage, AnUnknownRouteIsReadInTheWordsOfEveryApi) {
  for (
      const char* reply :
      {R"({"usage":{"prompt_tokens":11,"completion_tokens":7}})",
       R"({"response":{"usage":{"input_tokens":11,"output_tokens":7}}})",
       R"({"usageMetadata":{"promptTokenCount":11,"totalTokenCount":18,"candidatesTokenCount":7}})",
       R"({"prompt_eval_count":11,"eval_count":7,"error":"an ordinary field"})"})
    EXPECT_EQ(reading_of("/other", reply), exactly({11, 7})) << reply;
  const std::string text = R"({"content":[{"text":"twelve bytes"}]})";
  EXPECT_EQ(reading_of("/other", text), about({}));
  EXPECT_EQ(reading_of("/other", events({text}), false), about({0, 3}));
  EXPECT_EQ(reading_of("/other", "RIFF, and then a recording"), about({}));
}

TEST(ModelRoutes, APathMayNameTheModel) {
  for (const auto& [path, model] : std::vector<std::pair<const char*, const char*>>{
           {"/openai/deployments/big/chat/completions", "big"},

           {"/engines/llama.cpp/v1/chat/completions", ""},
           {"/v1beta/models/gemini-2.5:generateContent;a/", "gemini-2.5"},
           {"/v1/projects/models/locations/l/publishers/anthropic/models/c@1:rawPredict", "c@1"},
           {"/v1/deployments/agent/run", ""},
           {"/v1/chat/completions", ""}})
    EXPECT_EQ(server::model_in_path(path), model) << path;
}

}  // namespace
}  // namespace sluice::test
