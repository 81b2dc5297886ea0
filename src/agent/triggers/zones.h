/* The time zones of users' triggers. A zone can name a file, so a helper reads it with its user's rights, and
 * the agent gets only a table. It is read again from time to time, since the rules of zones change. */
#pragma once

#include "agent/helpers/helper.h"
#include "agent/rpc/call.h"
#include "format/offsets.h"

#define ZONE_BYTES_MAX 255

typedef struct Zone {
    Agent *agent;
    uid_t uid;
    char *name;      /* empty for the machine's */
    Offsets offsets; /* none until it has been read; a later failure leaves them */
    char *problem;   /* of the last reading */
    usec_t read_at;  /* on CLOCK_BOOTTIME */
    Helper *helper;  /* while it is being read */
    int answer_fd;
    size_t holders;
    List calls; /* that are put off until then */
    void (*on_read)(struct Zone *zone);
    Link link;
} Zone;

/* From the list, or else a new one that has not been read. */
Zone *zone_hold(List *zones, Agent *agent, uid_t uid, const char *name, void (*on_read)(Zone *zone));
/* One that nobody holds stays for a little while, for the calls that asked about it. Takes NULL. */
void zone_release(Zone *zone);
/* Those that nobody holds count too. */
size_t zones_count(const List *zones, uid_t uid);
void zones_free(List *zones);

/* Whether it is not being read, and should be before it is used. */
bool zone_is_stale(const Zone *zone);
/* Begins to, or else leaves a problem. */
void zone_read(Zone *zone, const Identity *identity);
