/* One occurrence of a calendar's event, and the lines in which nigh-calendar reports them to the agent. */
#pragma once

#include "base/time.h"
#include "format/json.h"

#define OCCURRENCES_REPORTED_MAX 64
#define OCCURRENCE_TEXT_MAX 1024 /* bytes of a summary or location that are kept */
#define OCCURRENCE_ID_MAX 64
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
const Occurrence *occurrences_find(const Occurrences *occurrences, const char *id);

json_t *occurrences_to_report(const Occurrences *occurrences);
/* Trusts nothing: -EINVAL for whatever is malformed or past the limits. */
int occurrences_from_report(const json_t *list, Occurrences *ret);
