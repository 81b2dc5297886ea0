/* Where the tree stands: nigh-DEV-INO/jobs, named after the state directory, beneath the cgroup that the
 * keeper was started in, in each hierarchy that it can write. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "host/tree.h"

typedef struct Site {
    char *tops[HIERARCHY_COUNT]; /* each nigh-DEV-INO, absolute; NULL where there is none */
    Tree *tree;
    bool in_leaf; /* the keeper has left its cgroup for nigh-DEV-INO/keeper */
} Site;

/* `starter` is the agent that started the keeper, or 0. It is the only other process that may be moved.
 * After a failure, site_remove() undoes what was done. */
int site_create(Site *site, int state_fd, pid_t starter, Error *error);
/* Whether this process may hand processes on from its v2 cgroup. */
bool site_home_is_writable(void);
/* How many levels deeper than the keeper's cgroup the jobs' are. */
int site_job_depth(const Site *site);

/* For a keeper that replaces its program: the folders, with empty text where there is none, and back. */
Strv site_tops(const Site *site);
int site_reopen(Site *site, const Strv *tops);

/* Notes the site in the state directory, where a successor can recall it. */
int site_record(const Site *site, int state_fd);
/* Its tree is NULL if nothing of it stands in v2. */
void site_recall(Site *site, int state_fd);
void site_erase_record(int state_fd);

/* Removes its empty folders, except those that it shares with `kept`, which may be NULL, and clears it. */
void site_remove(Site *site, const Site *kept);
