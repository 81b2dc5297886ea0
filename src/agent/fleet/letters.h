/* Requests and replies between a fleet's agents, by way of the database. Each is encrypted, and opens only as
 * what it was sent as: a request or a reply, with that nonce, from that host to this one. The database can
 * still drop, delay or repeat one. A letter to this host itself never leaves the agent. */
#pragma once

#include "agent/fleet/link.h"

typedef struct Nonce {
    char text[33];
} Nonce;

Nonce nonce_new(void);

typedef struct Letter {
    const char *host; /* the other one */
    const char *nonce;
    bool is_reply;
    json_t *body;
} Letter;

/* Takes the body, and calls nothing back before it returns. */
void letter_send(Agent *agent, Letter letter);
/* Has the requests that have lain unfetched for this long returned. */
#define LETTER_PATIENCE_USEC (3 * USEC_PER_SEC)
void letters_recall_overdue(Agent *agent);

typedef struct LetterHooks {
    /* The letter is lent. */
    void (*request)(Agent *agent, const Letter *letter);
    void (*reply)(Agent *agent, const Letter *letter);
    /* A request was not delivered: the host is "removed", "unreachable" or "silent", or the table "full". */
    void (*returned)(Agent *agent, const char *nonce, const char *why);
    /* Any letter to or from another host may have been lost. */
    void (*failed)(Agent *agent, int r, const Error *error);
} LetterHooks;

/* For the modules that ask and that serve to fill in. */
LetterHooks *letter_hooks(Agent *agent);
