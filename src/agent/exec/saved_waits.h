/* A file in the state directory for each wait that has ties. Nothing is synced, since no client outlives the
 * host, and a wait that cannot be saved goes on without. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

typedef struct SavedWait {
    ProcessId client;
    JobId caller; /* or 0 */
    bool is_person;
    JobIds jobs, muted; /* the latter are those of which there is later news; both are sorted */
} SavedWait;

void saved_wait_write(int state_fd, uint64_t number, const SavedWait *wait);
void saved_wait_remove(int state_fd, uint64_t number);
/* Removes those that cannot be read. */
void saved_waits_visit(int state_fd, void (*visit)(uint64_t number, const SavedWait *wait, void *userdata),
                       void *userdata);
