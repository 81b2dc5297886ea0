/* Puts this host's changes of context and accounts in order among the fleet's, and keeps count of those that
 * have yet to be sent. agent/sharing/ sends them, and takes the other hosts'.
 *
 * A stamp is the wall clock's time, but later than any that the host has seen. So a change that is made in
 * the knowledge of another replaces it, whatever the clocks say. */
#pragma once

#include "agent/state/agent.h"
#include "core/condition.h"
#include "format/shared_fact.h"

/* A removed key's stamp is kept for at least this long. */
#define STAMP_KEPT_USEC USEC_PER_HOUR

/* Whether other hosts hear of that key of the user's. */
bool stamps_cover(const Agent *agent, uid_t uid, const char *key);
/* These keys have been given values here, as one change. Does nothing on a host that is in no fleet. */
void stamps_note(Agent *agent, uid_t uid, const char *subject, const Facts *facts);
/* The same for one of the keys that no user can set. */
void stamps_note_key(Agent *agent, uid_t uid, const char *subject, const char *key, bool has_value);
/* Whether the key's latest change was another host's. */
bool stamp_is_foreign(Agent *agent, uid_t uid, const char *subject, const char *key);

/* As shared_fact_compare(), with the latest change of that key that this host knows of. */
int stamps_compare(Agent *agent, uid_t uid, const SharedFact *fact);
/* Makes it the latest. */
void stamps_take(Agent *agent, uid_t uid, const SharedFact *fact);
/* The database has lost the latest change of that key. */
void stamps_send_again(Agent *agent, uid_t uid, const SharedFact *fact);

typedef struct Serials {
    int64_t last, sent_through;
} Serials;

Serials stamps_serials(const Agent *agent);
/* With 0, all that this host has made is sent again. */
void stamps_set_sent(Agent *agent, int64_t through);

/* Whether what the host had before it joined has been stamped. */
bool stamps_are_complete(const Agent *agent);
void stamps_set_complete(Agent *agent);
