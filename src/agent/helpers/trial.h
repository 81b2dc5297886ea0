/* TryStart, for `nigh doctor`: the keeper starts a process as it would the caller's job. */
#pragma once

#include "agent/rpc/call.h"

int method_try_start(Call *call, const json_t *request, Error *error);
