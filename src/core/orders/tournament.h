/* A kinetic tournament, which finds the highest response ratio although all ratios change with time. A ratio
 * is a straight wait queue in time, so each match knows when its loser will overtake, and is replayed only
 * then or when an entrant changes. The time never goes back. */
#pragma once

#include "core/order.h"

typedef struct Entrant {
    Job *job;
    usec_t waits_since, service_usec;
    size_t place; /* from 1; 0 while it is not entered */
} Entrant;

typedef struct Tournament {
    struct Match *matches; /* a complete tree with its root at 1 and `capacity` leaves */
    size_t count, capacity;
} Tournament;

/* The higher level, then the higher ratio, then the earlier job. */
bool entrant_beats(const Entrant *a, const Entrant *b, usec_t now);

/* Adds the entrant, or takes note that it has changed. */
void tournament_put(Tournament *tournament, Entrant *entrant);
void tournament_remove(Tournament *tournament, Entrant *entrant);
/* NULL if it is empty. */
Entrant *tournament_winner(Tournament *tournament, usec_t now);
void tournament_clear(Tournament *tournament);
