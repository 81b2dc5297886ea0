/* A Sleeper follows one server, which is an attempt or an adopted unit, and has the keeper freeze it when it
 * has had nothing to do for its idle time. The keeper wakes it. While it sleeps, nothing here runs. */
#pragma once

#include "agent/sleep/judge.h"
#include "agent/state/agent.h"

typedef struct Sleeper Sleeper;

typedef struct SleeperTerms {
    AttemptId attempt;         /* which has started; or else, with a job of 0, the next two */
    const char *control_group; /* as systemd names it: "/system.slice/web.service" */
    int cgroup_fd;             /* its v2 directory, writable; it stays the caller's */
    usec_t idle_usec;
    const char *health;     /* that health_parse() takes, or NULL */
    bool has_passed_socket; /* made in another cgroup, so the probes do not see its traffic */
    bool has_traffic;       /* as an earlier agent or Sleeper last said */
} SleeperTerms;

/* Called from the event loop or the flush when the status has changed, never from inside a sleeper_*() call.
 * It must not free the Sleeper. */
typedef void SleeperChanged(void *userdata);

/* Copies the terms. If the keeper has the server asleep, it begins asleep. A unit's outlasts the keeper. */
Sleeper *sleeper_new(Agent *agent, const SleeperTerms *terms, SleeperChanged *changed, void *userdata);
/* Has the server thawed if it sleeps, unless the agent is exiting. Takes NULL, and returns it. */
Sleeper *sleeper_free(Sleeper *sleeper);

const SleeperStatus *sleeper_status(const Sleeper *sleeper);
/* What keeps it awake, or that it sleeps: whole sentences, which the caller frees. */
char *sleeper_explain(const Sleeper *sleeper, usec_t now);
/* Whether the probes see all its traffic, so that its terms' `health` has an effect. */
bool sleeper_can_tell_checks(const Sleeper *sleeper);
/* Whether it is that, and no client, that makes it SLEEPER_CONNECTED. */
bool sleeper_has_unread_input(const Sleeper *sleeper);
/* The first few addresses that it listened on at the last look, such as "127.0.0.1:80". */
const Strv *sleeper_addresses(const Sleeper *sleeper);
bool sleeper_is_reclaimed(const Sleeper *sleeper);

/* It is roused, and followed as before, but not put to sleep. */
void sleeper_keep_awake(Sleeper *sleeper, bool keep_awake);
/* While it is suspended it is roused and left alone, so that someone else may freeze it. Afterwards its idle
 * time begins again. exec/run.c does this for an attempt that is paused. */
void sleeper_suspend(Sleeper *sleeper, bool is_suspended);
/* Whether the keeper may still freeze or thaw it. `changed` is called when a suspension has ended that. */
bool sleeper_has_freezer(const Sleeper *sleeper);

Sleeper *sleeper_find(const Agent *agent, AttemptId attempt);
/* The keeper's answer to keeper_link_probe_traffic(). */
void sleepers_take_probes(Agent *agent, AttemptId target, const int *handles);
/* After the keeper has gone: thaws the units, which nothing else would wake. */
void sleepers_lose_keeper(Agent *agent);
