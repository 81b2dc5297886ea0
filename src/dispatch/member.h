/* A host's side of the dispatcher's directives, on that host's own core. */
#pragma once

#include "core/need.h"
#include "dispatch/dispatcher.h"

/* A host hands back a job that it has not started in this time. */
#define HAND_BACK_USEC USEC_PER_SEC

/* A job of the fleet's, as its host has it. */
typedef struct MemberJob {
    Job *job;
    Tie *person; /* stands for whoever waits for it, on any host */
} MemberJob;

/* For DIRECT_ASSIGN. The job gets one attempt, and a window of its own that stands for its need. The estimate
 * may be 0. */
MemberJob member_accept(Core *core, const JobRequest *request, const FleetNeed *need, usec_t estimate_usec,
                        usec_t now);
/* For DIRECT_NEED. The job gets a new window, or loses it, when it comes to serve another subject or none.
 * The request gives its kind, account and resources again. */
void member_follow_need(Core *core, MemberJob *member, const JobRequest *request, const FleetNeed *need,
                        usec_t now);
/* Frees a job that is not started: it has had its attempt, or is handed back. */
void member_release(Core *core, MemberJob *member, usec_t now);
