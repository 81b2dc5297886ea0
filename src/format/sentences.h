/* The lists of sentences that make up an explanation. */
#pragma once

#include "base/memory.h"
#include "format/json.h"

#define JOBS_LISTED_MAX 5

/* Takes the sentence. */
void say(json_t *sentences, char *sentence);

#define say_format(sentences, ...) say(sentences, string_format(__VA_ARGS__))

/* Such as "job 4", "jobs 4, 7 and 9", or "jobs 4, 7, 9, 10, 11 and 3 more". The caller frees it. */
char *name_jobs(const json_t *ids);
