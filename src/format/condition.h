/* Conditions and context as text. */
#pragma once

#include "base/error.h"
#include "core/condition.h"

#define CONDITIONS_MAX 16 /* of one job */
#define CONDITION_BYTES_MAX 2048
#define FACT_KEY_MAX 64
#define FACT_VALUE_MAX 256
#define FACTS_MAX 64 /* of one subject */

#define TRAFFIC_KEY "env.traffic"

/* Relative times count from `now`, on the wall clock. An error quotes the condition. */
int condition_parse(const char *text, usec_t now, Condition *ret, Error *error);
/* A condition that means the same later and in any time zone. It takes one that parses; the caller frees it.
 */
char *condition_pinned(const char *text, usec_t now);

/* Fills in the key, in lower case, the value and any fix. An empty value is allowed for every key. */
int fact_parse(const char *key, const char *value, Fact *ret, Error *error);
void fact_clear(Fact *fact);
/* Keeps a copy in place of any with its key, or none of one with an empty value. Returns when the first of
 * them all expires. */
usec_t facts_put(Facts *facts, const Fact *fact);
void facts_drop_all(Facts *facts);

/* All are lists with commas. NULL if no word is left. The caller frees it. */
char *words_edit(const char *words, const char *added, const char *removed);
