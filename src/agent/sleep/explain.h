/* Says what keeps a server awake. */
#pragma once

#include "agent/sleep/judge.h"

/* Whole sentences, which the caller frees. The census is the last that the keeper took. */
char *judge_explain(const Judge *judge, const SocketCensus *census, bool has_health, usec_t now);
