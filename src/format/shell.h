/* Commands as a person would type them. */
#pragma once

#include "base/strv.h"

/* One printable line that a shell reads back as the same words. The caller frees it. */
char *shell_quote(const Strv *argv);
