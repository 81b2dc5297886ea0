/* Runs the fleet's jobs on this host. Each attempt is a hidden local job with the same id.
 *
 * sync.c fetches the orders and delivers the reports, orders.c checks and takes the orders, hosting.c keeps
 * each attempt's job in step with them, and attempt_report.c says what became of it. */
#pragma once

#include "agent/member/attempts.h"
#include "agent/member/order_mark.h"

typedef struct Member {
    Attempts attempts;
    OrderMark mark;
    json_t *refused; /* the numbers of orders that were not genuine, for the database to drop; or NULL */
    KnownOrigin origin;
    struct Sync *sync;
} Member;

/* Whether the fleet can be reached, and has yet to hear something that it should before the agent exits. */
bool member_is_reporting(const Agent *agent);
