/* Regular expressions without groups or alternatives, matched against all of a text's bytes. The agent runs
 * users' patterns, so they must take linear time, which regcomp() and regexec() do not promise. */
#pragma once

#include "base/error.h"

#define PATTERN_BYTES_MAX 256

/* 1 if it matches, and 0 if not. A bad pattern is refused whatever the text. */
int pattern_match(const char *pattern, const char *text, Error *error);
