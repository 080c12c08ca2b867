#pragma once

// Everything in the public API. Names in sluice::detail are not part of it.
#include "sluice/admin.h"
#include "sluice/clock.h"
#include "sluice/decision.h"
#include "sluice/error.h"
#include "sluice/limiter.h"
#include "sluice/request.h"
#include "sluice/rule.h"
#include "sluice/rules_file.h"
#include "sluice/store.h"
#include "sluice/ticket.h"
