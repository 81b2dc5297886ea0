/* Policy files. docs/policies.md describes the format. */
#pragma once

#include "base/error.h"
#include "core/policy.h"

/* Checks the whole text. The policy is named after the file. */
int policy_parse(const char *path, const char *text, size_t size, Policy *ret, Error *error);
