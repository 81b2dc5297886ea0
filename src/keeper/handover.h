/* At an upgrade the keeper replaces its own program. It stays the same process, and so keeps its children and
 * their exit statuses. The new program gets the descriptors, and a parcel that says what each is. */
#pragma once

#include "host/parcel.h"
#include "keeper/ports.h"
#include "keeper/run.h"

#define HANDOVER_OPTION "take-over"
#define HANDOVER_CHECK_OPTION "check-take-over"

typedef struct SavedRun {
    Run run;
    OutputState output;
    SleepState sleep;
} SavedRun;

/* Text points into the parcel. */
struct Handover {
    Parcel parcel;
    uint64_t instance;
    struct rlimit first_file_limit;
    int state_fd, lock_fd, logs_fd, listen_fd;
    Strv tops, former_tops; /* of the roots, by hierarchy; empty text where there is none */
    bool in_leaf;
    usec_t fence_at;
    Strv devices;
    Probes probes;
    SavedRun *runs;
    size_t run_count;
    PortsState *ports;
    size_t ports_count;
};

/* Returns only if the program cannot take over, and the keeper is then as it was. */
int handover_execute(Keeper *keeper, const char *program, Error *error);
/* Touches none of the descriptors that the parcel names. */
int handover_read(int parcel_fd, Handover *ret);
void handover_clear(Handover *handover);
