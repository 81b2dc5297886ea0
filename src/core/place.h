/* Places on the Earth, and how near a moving subject is to one. */
#pragma once

#include <stdbool.h>

#include "base/time.h"
#include "core/model.h"

#define NO_HEADING (-1.0)

typedef struct Fix {
    double latitude, longitude; /* degrees */
    double accuracy_m;
    double speed_m_per_s;
    double heading; /* degrees clockwise from north, or NO_HEADING */
} Fix;

/* What earlier fixes have shown. Zeroed, it has seen none. */
typedef struct Approach {
    Proximity proximity;
    bool has_turn, receding;
    double turn_m; /* the least distance on the way in, or the greatest on the way out */
} Approach;

/* Along the great circle. */
double distance_m(const Fix *a, const Fix *b);

/* In, near or out, for a result that takes `lead_usec` to prepare. */
Proximity approach_update(Approach *approach, const Fix *subject, const Fix *place, double radius_m,
                          usec_t lead_usec);
