/* List, in two steps, so that a page can go on with a fleet's jobs. */
#pragma once

#include "agent/views/job_filter.h"

/* A page also ends once its jobs' descriptions are this long, since one can take megabytes. */
#define LIST_PAGE_BYTES_MAX ((size_t)4 << 20)

typedef struct Listing {
    JobQuery span;
    JobFilter filter;
    Strv keys; /* none for all */
    size_t limit;
    bool folds; /* an array takes the place of its tasks */
    bool covers_this_host;
} Listing;

void listing_clear(Listing *listing);
/* Any "ids" go to the call. The caller clears it, even after a failure. */
int listing_read(Listing *listing, Call *call, const json_t *request, Error *error);
/* The reply, with this host's own jobs. */
int listing_page(const Listing *listing, const Call *call, json_t **ret, Error *error);
/* Takes the record, and returns what is left of it. */
json_t *record_keep_keys(json_t *record, const Strv *keys);
