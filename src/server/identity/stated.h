#pragma once

#include <span>

#include "server/config/config.h"
#include "sluice/request.h"

// Gives attributes that someone states the form that they have when Sluice reads a request itself.
namespace sluice::server {

/// Sets `path`, and the attributes that the rules file takes from it.
void set_path(Attributes& attributes, std::string_view path, const Config& config);

/// Makes an attribute that is set a list, for conditions and bans.
void add_items(Attributes& attributes, std::string_view name, std::span<const std::string> items);

/// For what a gateway or a log says of a request.
void set_stated(Attributes& attributes, std::string_view name, std::string_view value,
                const Config& config);

/// For what an operator says of a request: a secret may be its hash already, and `ip` its group.
/// It changes nothing unless `via` names one of Sluice's ways in.
void spell_as_via_says(Attributes& attributes, const Config& config);

/// The same for attributes that have their usual forms already, as in the usage log.
void mark_as_via_says(Attributes& attributes, const Config& config);

/// Respells each value, whatever `via` says, and derives nothing.
void spell_as_usual(Attributes& attributes, const Config& config);

/// The same for the declared secrets alone.
void digest_secrets(Attributes& attributes, const Config& config);

}  // namespace sluice::server
