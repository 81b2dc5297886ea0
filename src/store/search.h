/* What a search reads from the store. It keeps no index or copy of any text, so nothing outlasts its job. */
#pragma once

#include "base/strv.h"
#include "store/store.h"

/* A place among one user's ended jobs, which are visited from the latest. */
typedef struct EndCursor {
    uid_t uid;
    usec_t ended_at; /* with the id: those that come before these are left */
    JobId id;
    int64_t kept; /* how many the user had at first */
} EndCursor;

typedef struct EndedJob {
    JobId id;
    usec_t ended_at;
    JobState state;
    const char *spec; /* until the visitor returns */
} EndedJob;

typedef struct ArraySpan {
    JobId id, last;
} ArraySpan;

/* One for each user who has ended jobs, or for that user. Jobs that end later are not visited. Returns how
 * many there are, and the caller frees them. */
int store_end_cursors(Store *store, uid_t uid, EndCursor **ret);
/* Moves the cursor on until the visitor returns false (1) or no job is left (0). Without `in_detail` only an
 * index is read, and the visitor gets no state and no description. */
int store_visit_ends(Store *store, EndCursor *cursor, bool in_detail,
                     bool (*visit)(const EndedJob *job, void *userdata), void *userdata);
/* The descriptions of the jobs from that id on, in order, until the visitor returns false (1) or no job is
 * left (0). */
int store_visit_specs(Store *store, JobId first, bool (*visit)(JobId id, const char *spec, void *userdata),
                      void *userdata);
/* In order of id. Returns how many there are, and the caller frees them. The uid may be EVERY_USER. */
int store_array_spans(Store *store, uid_t uid, ArraySpan **ret);

/* Adds the string, or the strings of the list, that a stored description has under a key, without parsing the
 * rest. Returns whether it has the key. */
#define SPEC_PEEK(spec, key, texts) spec_peek(spec, "\"" key "\":", texts)
bool spec_peek(const char *spec, const char *quoted_key, Strv *texts);
