/* The jobs that a command is about: those named by id, or those that its selectors match. */
#pragma once

#include "cli/command.h"

#define SELECTOR_OPTIONS                                                                                     \
    {"for", "SUBJECT", "select the jobs for that subject"},                                                  \
        {"state", "STATE", "select by states, such as queued,running or ended"},                             \
        {"name", "TEXT", "select the jobs with that name"},                                                  \
        {"kind", "NAME", "select the jobs of that kind"},                                                    \
        {"account", "NAME", "select the jobs of that account"},                                              \
        {"array", "ID", "select the tasks of that array"},                                                   \
        {"host", "NAME", "select the jobs that run or ran on that host of a fleet"},                         \
        {"local", NULL, "select only this host's own jobs, and none of a fleet's"},                          \
        {"user", "NAME", "select that user's jobs (root only)"}, {                                           \
        "all-users", NULL, "select every user's jobs (root only)"                                            \
    }

/* A bit for each JobState. */
#define SELECT_UNFINISHED (1U << JOB_QUEUED | 1U << JOB_RUNNING | 1U << JOB_FROZEN)
#define SELECT_ANY ((1U << JOB_STATE_COUNT) - 1)
#define SELECT_ENDED (SELECT_ANY & ~SELECT_UNFINISHED)

typedef struct Selected {
    json_t *ids;    /* rising */
    json_t *states; /* that were selected; NULL if any job was named by its id */
    bool folds;     /* set it to have select_matching() give an array in place of its tasks */
} Selected;

void selected_clear(Selected *selected);

bool invocation_has_selector(const Invocation *invocation);

/* By their ids, or by the names of the caller's services. A range gives only unfinished jobs. */
int select_named(Invocation *invocation, Selected *selected, Error *error);

/* These complain, and return an exit status. `states` are those that the command can act on. */

/* The selectors' jobs, which may be none. With no selector they are all of the caller's. After a failure it
 * has those that were found until then. */
int select_matching(Invocation *invocation, unsigned states, Selected *selected);
/* Those of the ids or else of the selectors, of which there must be some. */
int select_jobs(Invocation *invocation, unsigned states, Selected *selected);
/* The job of the only word, or else the caller's latest, as {"id": 7}. */
int select_one(Invocation *invocation, json_t **ret);

void complain_of_no_match(const Invocation *invocation, unsigned states);

/* The ids, in as many as one call takes. */
size_t selected_pages(const Selected *selected);
json_t *selected_page(const Selected *selected, size_t page);

/* Calls a method with a page of the jobs at a time, so that other clients are served in between, and joins
 * the lists that its replies have under `key`. A selected job that has changed state by then is left out. */
int selected_call(Client *client, const Selected *selected, const char *method, json_t *request,
                  bool latest_first, const char *key, json_t **ret, Error *error);
