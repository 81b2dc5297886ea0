/* The fleet's part in a reply that this host can also give alone. A route asks for it, and amends the
 * method's reply. If the fleet does not answer within a few seconds, the reply covers only this host, and its
 * "fleet_error" says why. */
#pragma once

#include "agent/fleet/link.h"

/* Far above any real sum, and low enough to add. */
#define TOTAL_MAX (INT64_MAX / 1024)

typedef struct TotalsQuestion {
    const char *name;
    uid_t scope;   /* whose jobs, or EVERY_USER */
    json_t *extra; /* more members of its body, or NULL; it is taken */
    /* Adds the answer to the method's reply. Each row with a "user" in the answer's lists has their "uid" on
     * this host by then, or null. The answer is not sealed. */
    void (*amend)(Call *call, json_t *reply, const json_t *answer);
    bool amends_failure; /* it is then called with no answer */
} TotalsQuestion;

/* Returns 0 if it has put the call off, and otherwise ROUTE_ON. */
int totals_ask(Call *call, TotalsQuestion question);
/* After ROUTE_ON, for a route that has more to ask. It is NULL after a failure. */
json_t *totals_answer(const Call *call);
/* Gives the rows of a list their uids. Returns 0 if it has put the call off, and otherwise 1. */
int totals_find_users(Call *call, const json_t *rows);
/* The reply is to say that a part is missing. */
void totals_note_failure(Call *call, const char *message);

/* 0 unless the row has it, within bounds. */
int64_t total_of(const json_t *row, const char *key);
void total_add(json_t *row, const char *key, int64_t amount);
/* A row's "label", or NULL. The caller frees it. */
char *total_label(const json_t *row);
/* The row of a list whose "name" is that, or NULL. */
json_t *total_find_named(const json_t *rows, const char *name);
