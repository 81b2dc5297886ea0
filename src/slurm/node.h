/* This host as one of Slurm's nodes, and its pools as partitions. */
#pragma once

#include "api/client.h"
#include "slurm/reply.h"

#define CLUSTER_NAME "nigh"

typedef struct Node {
    json_t *status, *pools, *resources;
} Node;

/* The host's name, up to its first dot. In a job and after node_load(), a fleet's name for it comes first. */
const char *node_name(void);
bool node_is_in(const char *hosts);
/* Such as a,b[01-03]. */
int hostlist_expand(const char *hosts, Strv *names, Error *error);
bool hostlist_has(const char *hosts, const char *name);

int node_load(Client *client, Node *node, Error *error);
void node_clear(Node *node);
/* Whether the configuration has any. If not, the whole host is one. */
bool node_has_pools(const Node *node);
/* The pool of that name, or NULL. With no name, the one that counts as the default. */
const json_t *node_pool(const Node *node, const char *name);
bool node_is_in_fleet(const Node *node);
int64_t node_free_mib(void);
