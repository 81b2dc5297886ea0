/* Lists and ranges of job ids as people write them, such as 1-5,9. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "core/model.h"

typedef struct IdRange {
    JobId first, last;
} IdRange;

/* Adds the words between commas or white space, though not within brackets, as in 12_[1,3]. */
void id_list_split(const char *text, Strv *words);
/* Whether the word is digits, a dash and digits. */
bool id_range_is(const char *word);
/* For such a word. An end above every id is lowered. */
int id_range_parse(const char *word, IdRange *ret, Error *error);
