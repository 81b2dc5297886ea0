/* A start that does nothing, to show that the keeper can start a job. */
#pragma once

#include "host/attempt.h"

Strv trial_argv(void);
/* NULL if it succeeded. The caller frees it. */
char *trial_failure(const AttemptEnd *end);
