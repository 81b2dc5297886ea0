/* A record's `progress`, for people. */
#pragma once

#include "format/json.h"

/* Rounded down, so that 100 means that all is done. Negative if it has no fraction. */
int report_percent(const json_t *record);
/* Such as "40%, 3m left: Rendering page 4". NULL if there is no report. The caller frees it. */
char *report_describe(const json_t *record);
