/* A host's side of the dispatcher's directives, on that host's own core. */
#pragma once

#include "dispatch/dispatcher.h"

/* A host hands back a job that it has not started in this time. */
#define HAND_BACK_USEC USEC_PER_SEC

/* For DIRECT_ASSIGN. The job gets one attempt, and a window of its own that stands for its need. */
Job *member_accept(Core *core, const JobRequest *request, const Directive *directive, usec_t now);
/* For DIRECT_NEED. A job that came as a plain one stays so. */
void member_follow_need(Core *core, Job *job, const Directive *directive, usec_t now);
/* Frees a job that is not started: it has had its attempt, or is handed back. */
void member_release(Core *core, Job *job, usec_t now);
