/* The names of systemd's units, and which of them nigh may adopt. */
#pragma once

#include "base/error.h"

/* Takes a service's or a scope's name. One with no type is a service's, as with systemctl. */
int unit_name_parse(const char *text, char **ret, Error *error);
bool unit_name_is_scope(const char *name);
bool unit_name_is_socket(const char *name);
/* Without `.service`. The caller frees it. */
char *unit_name_shorten(const char *name);

/* Whether nigh or the host is known to depend on a unit of this name. */
bool unit_name_is_vital(const char *name);
/* Whether what is ordered before this target, or pulled in by it, is part of the host's base. */
bool unit_name_is_base_target(const char *name);
