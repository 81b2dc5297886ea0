#include "core/orders/tournament.h"

#include "base/memory.h"

#define UNPLAYED INT64_MIN

typedef struct Match {
    Entrant *winner;
    usec_t holds_until; /* as do all the matches beneath it */
} Match;

/* Cross-multiplied, so that equal ratios are exactly equal. */
bool entrant_beats(const Entrant *a, const Entrant *b, usec_t now) {
    __int128 left = (__int128)(now - a->waits_since) * b->service_usec;
    __int128 right = (__int128)(now - b->waits_since) * a->service_usec;
    return (job_compare_level(a->job, b->job) ?: COMPARE(left, right) ?: COMPARE(b->job->id, a->job->id)) > 0;
}

static usec_t overtakes_at(const Entrant *loser, const Entrant *winner, usec_t now) {
    if (job_compare_level(loser->job, winner->job) != 0 || loser->service_usec >= winner->service_usec)
        return USEC_NEVER;
    __int128 crossing = ((__int128)loser->waits_since * winner->service_usec -
                         (__int128)winner->waits_since * loser->service_usec) /
                        (winner->service_usec - loser->service_usec);
    return (usec_t)CLAMP(crossing, now + 1, USEC_NEVER);
}

static Match *leaf(const Tournament *tournament, size_t place) {
    return &tournament->matches[tournament->capacity + place - 1];
}

static void set_leaf(Tournament *tournament, size_t place, Entrant *entrant) {
    leaf(tournament, place)->winner = entrant;
    if (entrant)
        entrant->place = place;
    for (size_t i = (tournament->capacity + place - 1) / 2; i > 0; i /= 2)
        tournament->matches[i].holds_until = UNPLAYED;
}

static void grow(Tournament *tournament) {
    Tournament old = *tournament;
    tournament->capacity = MAX(2 * old.capacity, 4);
    tournament->matches = NEW_ARRAY(Match, 2 * tournament->capacity);
    for (size_t i = 1; i < 2 * tournament->capacity; i++)
        tournament->matches[i].holds_until = USEC_NEVER;
    for (size_t place = 1; place <= old.count; place++)
        set_leaf(tournament, place, leaf(&old, place)->winner);
    free(old.matches);
}

void tournament_put(Tournament *tournament, Entrant *entrant) {
    if (entrant->place == 0 && tournament->count == tournament->capacity)
        grow(tournament);
    set_leaf(tournament, entrant->place ?: ++tournament->count, entrant);
}

void tournament_remove(Tournament *tournament, Entrant *entrant) {
    set_leaf(tournament, entrant->place, leaf(tournament, tournament->count)->winner);
    set_leaf(tournament, tournament->count--, NULL);
    entrant->place = 0;
}

static void play(Match *match, const Match *left, const Match *right, usec_t now) {
    Entrant *a = left->winner, *b = right->winner;
    *match = (Match){a ?: b, MIN(left->holds_until, right->holds_until)};
    if (!a || !b)
        return;
    match->winner = entrant_beats(a, b, now) ? a : b;
    usec_t upset = overtakes_at(match->winner == a ? b : a, match->winner, now);
    match->holds_until = MIN(match->holds_until, upset);
}

Entrant *tournament_winner(Tournament *tournament, usec_t now) {
    if (tournament->count == 0)
        return NULL;
    Match *matches = tournament->matches;
    for (size_t i = 1; matches[1].holds_until <= now;) {
        if (matches[2 * i].holds_until <= now)
            i = 2 * i;
        else if (matches[2 * i + 1].holds_until <= now)
            i = 2 * i + 1;
        else {
            play(&matches[i], &matches[2 * i], &matches[2 * i + 1], now);
            i /= 2;
        }
    }
    return matches[1].winner;
}

void tournament_clear(Tournament *tournament) {
    free(tournament->matches);
    *tournament = (Tournament){};
}
