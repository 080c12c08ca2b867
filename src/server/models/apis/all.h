#pragma once

#include <array>

#include "server/models/base/model_api.h"

namespace sluice::server {

extern const ModelApi kOpenAiChat;
extern const ModelApi kOpenAiResponses;
extern const ModelApi kAnthropic;
extern const ModelApi kGemini;
extern const ModelApi kGeminiInteractions;
extern const ModelApi kOllama;

inline constexpr std::array kModelApis = {&kOpenAiChat, &kOpenAiResponses,    &kAnthropic,
                                          &kGemini,     &kGeminiInteractions, &kOllama};

/// For a POST to any other route. Its reply is read as each of the others would.
extern const ModelApi kUnknownApi;

}  // namespace sluice::server
