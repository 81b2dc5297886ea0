/* Jobs that have been checked and staged, in the form in which they enter the core quickly and all at once.
 */
#pragma once

#include "agent/arrays/dependencies.h"

typedef struct Arrivals Arrivals;

Arrivals *arrivals_new(Agent *agent);
/* Frees a part, and returns NULL once that was the last. */
Arrivals *arrivals_free_some(Arrivals *self);

/* Fails if the user's limits have no room for it beside the others. `ret` gets the progress for its row. */
int arrivals_add(Arrivals *self, const JobRequest *request, const Spec *spec, Verdict verdict,
                 JobProgress *ret, Error *error);
/* They may come after that job, and its row may be gone by the time that they enter. */
void arrivals_note_end(Arrivals *self, const StoredJob *job);
/* All enter, or none does because other jobs have taken the room meanwhile. */
int arrivals_enter(Arrivals *self, usec_t now, Error *error);

/* Whether the user may have so many more unfinished jobs. */
int jobs_check_room(const Agent *agent, uid_t uid, size_t count, Error *error);
