/* What jobs inherit from whoever submitted them. */
#pragma once

#include <sys/types.h>

#include "format/json.h"

typedef struct Origin {
    Strv environment;
    char *directory; /* absolute */
    mode_t umask;
} Origin;

void origin_clear(Origin *origin);

/* {"environment": ["K=V"], "directory": "/a", "umask": 18}. What is absent is empty, "/" and 022. */
int origin_parse(const char *text, Origin *ret, Error *error);
json_t *origin_to_json(const Origin *origin);

/* Refuses an entry of an environment that is not KEY=VALUE. */
int variable_check(const char *variable, Error *error);
