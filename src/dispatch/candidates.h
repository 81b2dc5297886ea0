#pragma once

#include "base/memory.h"
#include "dispatch/internal.h"

/* The hosts that are worth a look for a job: the one that it is pinned to, or those of a list. */
typedef struct Candidates {
    Host *pinned;
    Link *next;
    size_t link_offset;
} Candidates;

#define CANDIDATES(self, job, list, link) candidates_of(self, job, &(self)->list, offsetof(Host, link))

static inline Candidates candidates_of(const Dispatcher *self, const FleetJob *job, const List *list,
                                       size_t link_offset) {
    return job->pin ? (Candidates){dispatcher_find_host(self, job->pin)}
                    : (Candidates){NULL, list->first, link_offset};
}

static inline Host *candidates_next(Candidates *candidates) {
    Link *link = candidates->next;
    if (!link)
        return TAKE(candidates->pinned);
    candidates->next = link->next;
    return link_item(link, candidates->link_offset);
}
