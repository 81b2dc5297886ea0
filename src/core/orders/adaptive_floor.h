/* A floor under large requests. By rank one would wait behind every smaller request, for ever. So in each of
 * a user's lanes, the large requests take it in spells to be owed a part of the lane's slot time. */
#pragma once

#include "core/orders/adaptive_request.h"

/* A request is large from when it has so many jobs until none of them waits. */
#define FLOOR_JOBS 100
/* It is owed one in so many. */
#define FLOOR_PARTS 10

typedef struct Floor {
    List large;         /* the first has the spell */
    uint32_t slots;     /* of the whole lane */
    double credit_usec; /* the slot time that is owed */
    usec_t at, spell_at;
} Floor;

/* The request has more waiting jobs, or fewer. */
void floor_offer(Floor *floor, Request *request, usec_t now);
/* The lane is about to hold more slots, or fewer. */
void floor_count(Floor *floor, int slots, usec_t now);
/* Sets Request.owed, before a slot is given out. */
void floor_review(Floor *floor, usec_t turn_usec, usec_t now);
/* Whether the request keeps its slots against better ones. */
bool floor_spares(const Floor *floor, const Request *request);
/* Whether time alone can change that. */
bool floor_contended(const Floor *floor);
