#pragma once

#include <string>
#include <string_view>

// Finds the model that a request names. Each result is empty if it names none.
namespace sluice::server {

/// Google's model or Azure's deployment, in a path in its normal form.
std::string model_in_path(std::string_view path);

/// The `model` of a JSON object or a multipart form, on a route whose other fields are unknown.
/// Throws a Refusal if the upstream could read another model from it.
std::string model_in_body(std::string_view content_type, std::string_view body);

}  // namespace sluice::server
