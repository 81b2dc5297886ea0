/* Finding and reading a policy's file. A name with a slash or a .conf ending is a file; any other is an
 * installed policy. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "core/policy.h"

#define DEFAULT_POLICY "adaptive"

bool policy_name_is_file(const char *name);
int policy_load(const char *name, Policy *ret, Error *error);
/* The same, with the file's text for the caller to free. */
int policy_load_text(const char *name, Policy *ret, char **ret_text, Error *error);
/* In alphabetical order. */
Strv policy_installed_names(void);
