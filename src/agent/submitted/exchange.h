/* The steps of a call that adds or changes jobs in the fleet. Each step can be repeated, and is when its
 * answer is lost. Only the last piece has an effect that anyone sees.
 *
 * What returns 0 here has put the call off, and its route is then run again. */
#pragma once

#include <systemd/sd-id128.h>

#include "agent/fleet/link.h"

typedef struct Exchange {
    Call *call;
    sd_id128_t token; /* names its reservation in the database */
    bool is_open;     /* there may be one, which is to be released */
    int pieces;

    const char *name; /* of the step that is under way, or NULL */
    json_t *question, *reply;
    bool is_last, is_in_doubt;
    usec_t posed_at;
} Exchange;

/* Releases its reservation, and leaves it ready to begin again. */
void exchange_reset(Exchange *exchange);

/* These take the body. The first only reads. */
void exchange_pose(Exchange *exchange, const char *name, json_t *body);
void exchange_pose_opening(Exchange *exchange, const char *name, json_t *body);
void exchange_pose_piece(Exchange *exchange, const char *name, json_t *body, bool is_last);
/* 1 once `reply` has the answer. -ESTALE says that nothing was done, and that the call may begin again, and
 * -ETIME that the outcome is unknown. A reply that says why it is "busy" is no answer: the step is repeated.
 */
int exchange_await(Exchange *exchange, Error *error);

/* Puts the call off until the loop's next pass. Returns 0. */
int exchange_yield(Call *call);

/* Counts the steps that one call takes in a pass. */
typedef struct Slice {
    usec_t until;
    size_t steps;
} Slice;

Slice slice_begin(void);
/* Call it after each step. */
bool slice_is_over(Slice *slice);
