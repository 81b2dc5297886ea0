/* The sockets of a service's --listen, which the keeper holds from one attempt to the next. An attempt's own
 * process makes them, as its user, and sends copies back. The keeper never binds, reads or accepts. */
#pragma once

#include "format/listen_address.h"
#include "host/parcel.h"
#include "keeper/child_sockets.h"
#include "keeper/keeper.h"

/* What a successor is given. An absent descriptor is 0. */
typedef struct PortsState {
    JobId job; /* 0 once they are being closed */
    uint32_t count;
    int fds[LISTEN_MAX];
    int return_fd; /* on which the missing ones are to come */
    int closer_fd; /* the pidfd of the process that closes them */
    bool is_gated;

    /* For keeper/dormant.c. */
    bool is_resting; /* its next attempt is to be dormant */
    uint32_t dormant_attempt;
    int request_fd, input_fd; /* of that attempt's spawn message */
} PortsState;

extern const Tag ports_tags[];

typedef struct PortWatch {
    Watch watch;
    struct Ports *ports;
} PortWatch;

typedef struct Ports {
    PortsState state;
    bool is_tentative; /* of the dormant attempt */
    Keeper *keeper;
    Link link;
    Watch return_watch, closer_watch;
    PortWatch watches[LISTEN_MAX];
} Ports;

/* NULL if the job has none. */
Ports *ports_find(const Keeper *keeper, JobId job);
Ports *ports_hold(Keeper *keeper, const PortsState *state);
/* Closes its sockets. It must have no dormant attempt. */
void ports_drop(Ports *ports);
void ports_free_all(Keeper *keeper);

/* For an attempt that is about to start. The caller closes `return_fd` after the clone. */
int ports_lend(Keeper *keeper, const SpawnRequest *request, ChildSockets *ret);
/* Whether a connection or a datagram waits, or a socket is missing or has been shut down. */
bool ports_need_server(Ports *ports);
/* While the gate is shut, TCP clients are not answered, and so repeat their SYN. Some kernels refuse that
 * to a keeper that is not root. Takes NULL. */
void ports_set_gate(Ports *ports, bool shut);
