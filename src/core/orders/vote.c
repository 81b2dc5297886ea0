#include "core/orders/vote.h"

#include "base/memory.h"

static int compare_equals(const Candidate *a, const Candidate *b) {
    return COMPARE(a->predicted_use, b->predicted_use) ?: COMPARE(a->id, b->id);
}

static int by_falling_key(const void *first, const void *second) {
    const Candidate *a = *(Candidate *const *)first, *b = *(Candidate *const *)second;
    return COMPARE(b->key, a->key) ?: compare_equals(a, b);
}

/* Sorts the list by one resource's tokens. */
static void hand_out_tokens(Candidate **list, size_t count, size_t resource) {
    for (size_t i = 0; i < count; i++)
        list[i]->key = list[i]->demand[resource];
    qsort((void *)list, count, sizeof(Candidate *), by_falling_key);

    bool reordered = false;
    for (size_t i = 0; i < count; i++) {
        list[i]->key = (double)(count - i) + list[i]->bonus;
        list[i]->token_sum += list[i]->key;
        reordered |= i > 0 && list[i]->key >= list[i - 1]->key;
    }
    if (reordered)
        qsort((void *)list, count, sizeof(Candidate *), by_falling_key);
}

static bool wins_tie(const Candidate *a, const Candidate *b) {
    return (COMPARE(b->token_sum, a->token_sum) ?: compare_equals(a, b)) < 0;
}

/* The unplaced job that most lists have at this rank, if they have any. */
static Candidate *elect(Candidate *const *lists, size_t count, size_t rank) {
    Candidate *winner = NULL;
    int most = 0;
    for (size_t i = 0; i < VOTE_RESOURCES; i++) {
        Candidate *nominee = lists[i * count + rank];
        int votes = 0;
        for (size_t j = 0; j < VOTE_RESOURCES; j++)
            votes += lists[j * count + rank] == nominee;
        if (nominee->position == 0 &&
            (!winner || votes > most || (votes == most && wins_tie(nominee, winner)))) {
            winner = nominee;
            most = votes;
        }
    }
    return winner;
}

void vote(Candidate *const *candidates, size_t count) {
    CLEANUP(freep) Candidate **lists = NEW_ARRAY(Candidate *, (VOTE_RESOURCES + 1) * count);
    Candidate **by_sum = lists + VOTE_RESOURCES * count;
    for (size_t i = 0; i < count; i++) {
        candidates[i]->token_sum = 0;
        candidates[i]->position = 0;
        for (size_t list = 0; list <= VOTE_RESOURCES; list++)
            lists[list * count + i] = candidates[i];
    }
    for (size_t resource = 0; resource < VOTE_RESOURCES; resource++)
        hand_out_tokens(lists + resource * count, count, resource);
    for (size_t i = 0; i < count; i++)
        by_sum[i]->key = by_sum[i]->token_sum;
    qsort((void *)by_sum, count, sizeof(Candidate *), by_falling_key);

    for (size_t rank = 0, spare = 0; rank < count; rank++) {
        Candidate *winner = elect(lists, count, rank);
        while (!winner || winner->position > 0)
            winner = by_sum[spare++];
        winner->position = (uint32_t)rank + 1;
    }
}
