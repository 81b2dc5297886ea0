/* How far this host has got in its orders. The mark is stored with what the orders caused. A small file has a
 * copy, by which a store that was lost, or put back from an older copy, is found out. */
#pragma once

#include "agent/state/transaction.h"

typedef struct OrderMark {
    char *whose;         /* the fleet and this host's name in it; NULL in no fleet */
    int64_t seen, taken; /* the highest order in memory, and on disk */
    int64_t changes;     /* counts the commits that have changed an attempt */
    /* The store may not know what this host has started. No start is then taken, until the orders that were
     * waiting have all been seen. */
    bool is_unsure;
    bool is_stored, is_written;
    bool must_disown; /* the store may have jobs of an earlier fleet */
    int fd;
} OrderMark;

/* Whether it is that of the agent's membership, or both are none. */
bool order_mark_is_current(const Agent *agent, const OrderMark *mark);
/* Returns whether the store's attempts are this membership's. */
bool order_mark_load(Agent *agent, OrderMark *mark);
void order_mark_clear(OrderMark *mark);

void order_mark_write(Agent *agent, OrderMark *mark, bool attempts_changed);
void order_mark_committed(OrderMark *mark, const Commit *commit);
