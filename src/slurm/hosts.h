/* Slurm's nodes: this host alone, or all the hosts of its fleet. */
#pragma once

#include "slurm/node.h"

typedef struct Host {
    const char *name;
    int64_t slots, slots_used;
    int64_t memory_mib, memory_used_mib; /* the latter is known only of this host */
    char *gres[2][2]; /* by whether it is what is used, and whether in the form of TRES; NULL for none */
    bool is_own, is_down, is_draining;
} Host;

typedef struct Hosts {
    Host *items; /* by name */
    size_t count;
    json_t *reply;
} Hosts;

int hosts_load(Client *client, const Node *node, Hosts *hosts, Error *error);
void hosts_clear(Hosts *hosts);

/* A pool is one host's, but the default partition has the whole fleet. Returns false for a host that is not
 * in that one, and otherwise the part of it that is. */
bool host_in_pool(const Host *host, const Node *node, const json_t *pool, Host *ret);
/* As sinfo has it, in full or in short. */
const char *host_state(const Host *host, bool is_short);
