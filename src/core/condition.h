/* A job's --when conditions, and the proximity that a subject's context gives them. docs/context.md has the
 * rules in words. Times here are on the wall clock. */
#pragma once

#include <stdlib.h>

#include "core/place.h"

/* One key of a subject's context. */
typedef struct Fact {
    char *key, *value;
    usec_t at;         /* when it was observed */
    usec_t expires_at; /* or USEC_NEVER */
    Fix fix;           /* of a location */
} Fact;

typedef struct Facts {
    Fact *items;
    size_t count;
} Facts;

/* Takes NULL. */
Fact *facts_find(const Facts *facts, const char *key);

typedef enum Dimension {
    DIMENSION_TIME,
    DIMENSION_CALENDAR,
    DIMENSION_LOCATION,
    DIMENSION_BESIDE,
    DIMENSION_PLACE,
    DIMENSION_OBJECT,
    DIMENSION_ACTIVITY,
    DIMENSION_WITH,
    DIMENSION_CULTURE,
    DIMENSION_ENVIRONMENT,
} Dimension;

typedef enum Relation {
    RELATION_EQUAL,
    RELATION_UNEQUAL,
    RELATION_BELOW,
    RELATION_AT_MOST,
    RELATION_ABOVE,
    RELATION_AT_LEAST,
} Relation;

typedef struct Condition {
    Dimension dimension;
    Relation relation;
    char *key;     /* of the fact that it reads; a calendar's file */
    char *text;    /* the values, with commas between; the other subject; what an event's summary holds */
    double number; /* a threshold, or a radius in metres */
    Fix centre;
    usec_t from, until; /* both USEC_NEVER for a calendar whose event is not known */

    /* How it stood when it was last judged. Out means known not to hold, whether or not it ever did. */
    Proximity proximity;
    Approach approach;
} Condition;

/* Inline, so that a program which only parses conditions links neither their evaluation nor libm. */
static inline void condition_clear(Condition *condition) {
    free(condition->key);
    free(condition->text);
    *condition = (Condition){};
}

typedef struct Circumstances {
    const Facts *facts, *others; /* the subject's, and those of the one that it should be beside; or NULL */
    usec_t now;
    usec_t lead_usec; /* how long before a result is needed its job should be under way */
} Circumstances;

/* Takes up where a window stood, so that a restart is not a new arrival. */
void condition_resume(Condition *condition, Proximity window);

/* Sets its proximity. Returns when time alone would change that. */
usec_t condition_judge(Condition *condition, const Circumstances *circumstances);

/* A window's proximity, from its last one and the farthest of its conditions. */
Proximity proximity_after(Proximity last, Proximity farthest);
