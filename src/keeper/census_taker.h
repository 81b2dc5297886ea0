/* Takes a census on the event loop's behalf. Root's keeper does so in a process of its own, which no user can
 * then hold up. Any other has only its own user's jobs, and does it itself: Yama lets it borrow their sockets
 * because it is their ancestor, which such a process would not be. */
#pragma once

#include "base/list.h"
#include "keeper/census.h"
#include "keeper/loop.h"

typedef struct CensusTaker CensusTaker;

/* Called once, from the loop and within a few seconds. The taker is gone by then. */
typedef void CensusHandler(void *userdata, const CensusResult *result);

/* `all` has every taker whose process has yet to be reaped. */
CensusTaker *census_taker_start(Loop *loop, List *all, AttemptId target, const CensusRequest *request,
                                CensusHandler *handler, void *userdata);
/* Takes NULL. */
void census_taker_cancel(CensusTaker *taker);
/* Before the keeper exits or is replaced: waits a moment for the processes of those that were cancelled. */
void census_takers_reap(List *all);
