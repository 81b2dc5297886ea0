/* Turns facts into findings: {"can_run_jobs": true, "checks": {"freeze": {"ok", "detail", "fix"}, ...}}.
 * Whatever is not ok has a fix. What cannot be known without a cgroup is left out. */
#pragma once

#include "doctor/facts.h"

json_t *checks_report(const Facts *facts);
/* Returns the finding, which `checks` owns. */
json_t *checks_add(json_t *checks, const char *name, bool ok, const char *detail, const char *fix);
