/* A spawn request on its way to the keeper. Its descriptors are a parcel of tagged fields, and then those
 * that the fields announce. A new member of SpawnRequest needs one row in this module's table. */
#pragma once

#include "host/channel.h"
#include "host/parcel.h"

/* The packet owns its descriptors. */
int spawn_pack(const SpawnRequest *request, Packet *ret);
/* The same for a keeper of PROTOCOL_FIXED_SPAWN, which has no fields for what came later. */
int spawn_pack_fixed(const SpawnRequest *request, Packet *ret);

typedef struct ReceivedSpawn {
    SpawnRequest request; /* without stdio and input; it points into the rest */
    int stdio_fd;         /* a socket that has the three; -1 for none. This and the next stay the packet's */
    int input_fd;
    Parcel parcel;
    gid_t *groups;
} ReceivedSpawn;

int spawn_unpack(const Packet *packet, ReceivedSpawn *ret);
void received_spawn_clear(ReceivedSpawn *spawn);
