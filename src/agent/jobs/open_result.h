/* OpenResult and ReadResult. */
#pragma once

#include "agent/rpc/call.h"

/* Either method, for a job in this host's store, once any token has been admitted. */
int open_result_here(Call *call, const json_t *request, Error *error);
/* OpenResult's reply. The descriptor stays the caller's. */
int call_reply_with_result(Call *call, int fd, const char *name, int64_t bytes, Error *error);
