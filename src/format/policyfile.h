/* Finding and reading a policy's file. */
#pragma once

#include "base/error.h"
#include "core/policy.h"

/* A name with a slash or a .conf ending is a file; any other is an installed policy. */
int policy_load(const char *name, Policy *ret, Error *error);
