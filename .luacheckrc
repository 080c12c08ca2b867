std = "lua51"
read_globals = { "redis", "struct", "KEYS", "ARGV", "CORRECTS", "SHARES", "CROSS_SLOT", "MAY_GET" }
-- These need only some of what they share with the batch script.
files["build/lua/probe.lua"] = { ignore = { "211/expiry_shift" } }
files["build/lua/lone.lua"] = { ignore = { "211/NOWHERE", "211/UNCOUNTED" } }
