#include "fleet/leader/leader.h"

extern const Extension endings_extension, subjects_extension, watches_extension, windows_extension;

const Extension *const leader_extensions[] = {
    &endings_extension,
    &subjects_extension,
    &watches_extension,
    /* Last, since it writes what the others have noted. */
    &windows_extension,
    NULL,
};
