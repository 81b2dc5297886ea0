#include "fleet/leader/leader.h"

const Extension *const leader_extensions[] = {
    NULL,
};
