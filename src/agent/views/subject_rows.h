/* The subjects of an overview. */
#pragma once

#include "agent/rpc/call.h"

/* A subject's unfinished jobs in a fleet. */
typedef struct SubjectJobs {
    const char *name, *user;
    uid_t uid; /* EVERY_USER if the user has none here */
    Proximity nearest;
    int64_t jobs[JOB_STATE_COUNT];
} SubjectJobs;

/* The first 100 of those that the call covers, active ones first. With a search, they are those whose names
 * hold that text or could have been mistyped as it, the best first. `ret_count` is how many there are. It
 * sorts the others. */
json_t *subject_rows(const Call *call, const char *search, SubjectJobs *others, size_t other_count,
                     size_t *ret_count);
