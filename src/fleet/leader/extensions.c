#include "fleet/leader/leader.h"

extern const Extension endings_extension, subjects_extension, watches_extension, windows_extension;
extern const Extension hang_ups_extension;

const Extension *const leader_extensions[] = {
    &endings_extension,
    &subjects_extension,
    &watches_extension,
    /* After the three above, since it writes what they have noted. */
    &windows_extension,
    /* After those that give a job its context, which would undo a hang-up. */
    &hang_ups_extension,
    NULL,
};
