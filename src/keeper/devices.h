/* Keeps each attempt out of the device files of the units that it does not hold. The agent says which files
 * there are, in MESSAGE_DEVICES, but its sandbox hides them from it. So the keeper finds their numbers,
 * before each start and every second, and reports what is amiss. Without such files it does nothing. */
#pragma once

#include "base/error.h"
#include "host/channel.h"
#include "host/device_filter.h"
#include "keeper/loop.h"

struct Keeper;
struct Run;

typedef struct FoundDevice {
    DeviceNumber number; /* the last that the file had */
    int cause;           /* why it has none now: an errno, or 0 */
} FoundDevice;

/* Zeroed, it has no files. */
typedef struct Devices {
    Strv files; /* "RESOURCE.UNIT=PATH"; a successor gets these */
    FoundDevice *found;
    int64_t serial; /* of the agent's message */
    int trial;      /* 1 once a filter could be attached here, or else the last negative errno */
    int failure;    /* why a running attempt has an outdated filter, or 0 */
    int shared_fd;  /* the filter of attempts that hold none of the files; 0 until it is needed */
    bool is_unreported;
    Timer timer;
} Devices;

/* Puts the files in force, for the running attempts too. */
void devices_set(struct Keeper *keeper, const Strv *files);
/* The same for MESSAGE_DEVICES, which it answers. */
void devices_handle(struct Keeper *keeper, const Packet *packet);
/* For a new attempt, before it has a process. -ENODEV if it is a job's, and cannot be given its files. */
int devices_confine(struct Run *run);
/* Before an attempt's end is announced. If a device's loss has ended it, the agent must hear of that before
 * it gives the unit to the next job. */
void devices_give_back(const struct Run *run);
void devices_close(Devices *devices);
