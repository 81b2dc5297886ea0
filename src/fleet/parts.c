#include "fleet/session.h"

const Part *const session_parts[] = {
    NULL,
};
