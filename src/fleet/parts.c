#include "fleet/session.h"

extern const Part context_part;

const Part *const session_parts[] = {
    &context_part,
    NULL,
};
