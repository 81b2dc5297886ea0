#include "core/orders/adaptive_floor.h"

#define SPELL_USEC (10 * USEC_PER_MINUTE)
/* The most that is saved up for each slot that is due. */
#define CREDIT_MAX_USEC USEC_PER_MINUTE

static Request *favoured(const Floor *floor) {
    return list_first(&floor->large, Request, of_floor);
}

static uint32_t slots_due(const Floor *floor) {
    return floor->slots / FLOOR_PARTS + 1;
}

static void advance(Floor *floor, usec_t now) {
    const Request *request = favoured(floor);
    double rate = request ? (double)floor->slots / FLOOR_PARTS - request->slots : 0;
    double credit = floor->credit_usec + rate * (double)MAX(now - floor->at, 0);
    floor->credit_usec = request ? CLAMP(credit, 0, (double)CREDIT_MAX_USEC * slots_due(floor)) : 0;
    floor->at = MAX(floor->at, now);
}

void floor_offer(Floor *floor, Request *request, usec_t now) {
    advance(floor, now);
    if (request->waiting.count == 0) {
        list_remove(&floor->large, &request->of_floor);
        request_set_owed(request, false);
    } else if (request->jobs.count >= FLOOR_JOBS) {
        list_append(&floor->large, &request->of_floor);
    }
}

void floor_count(Floor *floor, int slots, usec_t now) {
    advance(floor, now);
    floor->slots += (uint32_t)slots;
}

void floor_review(Floor *floor, usec_t turn_usec, usec_t now) {
    Request *request = favoured(floor);
    if (!request)
        return;
    advance(floor, now);
    if (now - floor->spell_at >= SPELL_USEC) {
        request_set_owed(request, false);
        list_remove(&floor->large, &request->of_floor);
        list_append(&floor->large, &request->of_floor);
        floor->spell_at = now;
        request = favoured(floor);
    }
    /* It saves up a turn for each slot, so that slots seldom change hands. */
    double enough = (double)MIN(turn_usec, CREDIT_MAX_USEC) * slots_due(floor);
    request_set_owed(request, floor->credit_usec >= enough && request->slots < slots_due(floor));
}

bool floor_spares(const Floor *floor, const Request *request) {
    return floor->large.first == &request->of_floor && floor->credit_usec > 0 &&
           request->slots <= slots_due(floor);
}

bool floor_contended(const Floor *floor) {
    const Request *request = favoured(floor);
    return request && (request->slots < floor->slots || floor->credit_usec > 0);
}
