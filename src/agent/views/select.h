/* What a Select asks for, which may be a fleet's jobs. */
#pragma once

#include "agent/rpc/call.h"
#include "format/array.h"

typedef struct Selection {
    Agent *agent;
    JobQuery span;
    char *subject, *name, *kind, *account; /* NULL for any */
    unsigned states;
    bool skips_services, whole_arrays, covers_this_host;
    bool folds;               /* an array takes the place of its tasks */
    JobId array;              /* the one that is asked for, or 0 */
    IndexSet indices, wanted; /* of that, if only some are */

    /* The page. */
    JobIds ids;
    size_t rows, bytes;
    JobId last;
} Selection;

void selection_clear(Selection *selection);
/* The caller clears it, even after a failure. */
int selection_read(Selection *selection, const Call *call, const json_t *request, Error *error);
/* Narrows the span to the wanted tasks of its array, which end at `last`. Set the indices first. */
void selection_narrow(Selection *selection, JobId last);
/* Whether a job of the span has a wanted index. */
bool selection_wants_index(const Selection *selection, JobId id);
/* Says that the caller has no such array, and returns -ENOENT. */
int call_lacks_array(const Call *call, JobId id, Error *error);
