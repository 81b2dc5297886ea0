/* One occurrence of a calendar's event, and the lines in which nigh-calendar reports them to the agent. */
#pragma once

#include "base/time.h"
#include "format/json.h"

#define OCCURRENCES_REPORTED_MAX 64
#define OCCURRENCE_TEXT_MAX 1024 /* bytes of a summary or location that are kept */
#define OCCURRENCE_ID_MAX 64
/* For so long after its start, an occurrence with no length is still reported, so that it cannot be missed.
 */
#define OCCURRENCE_LATE_USEC USEC_PER_DAY
#define REPORT_BYTES_MAX ((size_t)1 << 20)
#define OCCURRENCE_NONE_FORMAT "no event in the next two years has \"%s\" in its summary"

typedef struct Occurrence {
    char *id;                 /* stays the same when it is moved or renamed */
    char *summary, *location; /* UTF-8; "" for none */
    usec_t start, end;        /* on the wall clock */
} Occurrence;

typedef struct Occurrences {
    Occurrence *items;
    size_t count;
} Occurrences;

void occurrence_clear(Occurrence *occurrence);
void occurrences_clear(Occurrences *occurrences);

/* Of a UID or a summary. The store keeps ids that are made of it. */
uint64_t occurrence_hash(const char *text);
/* "HASH@START", of its summary and in seconds. It is known by this when its id changes: some programs give
 * new UIDs at each export, or to the rest of a series that is edited. The caller frees it. */
char *occurrence_alias(const Occurrence *occurrence);

/* An event with no length marks when a job is wanted, and sets no deadline. */
static inline bool occurrence_has_length(const Occurrence *occurrence) {
    return occurrence->end > occurrence->start;
}

json_t *occurrences_to_report(const Occurrences *occurrences);
/* Trusts nothing: -EINVAL for whatever is malformed or past the limits. */
int occurrences_from_report(const json_t *list, Occurrences *ret);
