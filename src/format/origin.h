/* What jobs inherit from whoever submitted them. */
#pragma once

#include <sys/types.h>

#include "base/input.h"
#include "base/process_limits.h"
#include "format/json.h"

typedef struct Origin {
    Strv environment;
    char *directory; /* absolute */
    mode_t umask;
    ProcessLimits limits;
    Input input;   /* for jobs whose `stdin` is SPEC_OWN_INPUT */
    bool needed;   /* a person waits at this `nigh run`; its job does not inherit that */
    bool terminal; /* the stdout of this `nigh run` is to be its job's controlling terminal */
} Origin;

void origin_clear(Origin *origin);

/* {"environment": ["K=V"], "directory": "/a", "umask": 18, "limits": {"nofile": 1024, "cpu": null},
 * "nice": 10, "io_priority": 0, "input_base64": "YQ=="}. A large input is "input_path" and "input_stamp"
 * instead. There are also "needed" and "terminal". What is absent is empty, "/", 022, or the keeper's own. */
int origin_parse(const char *text, Origin *ret, Error *error);
json_t *origin_to_json(const Origin *origin);

/* The origin that was parsed last. A user's jobs mostly come with the same one. */
typedef struct OriginMemo {
    char *text;
    Origin origin;
} OriginMemo;

/* As origin_parse(). */
int origin_recall(OriginMemo *memo, const char *text, Origin *ret, Error *error);
void origin_memo_clear(OriginMemo *memo);

/* Refuses an entry of an environment that is not KEY=VALUE. */
int variable_check(const char *variable, Error *error);
