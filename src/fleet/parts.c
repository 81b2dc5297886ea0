#include "fleet/session.h"

extern const Part context_part;

extern const Part letters_part;

const Part *const session_parts[] = {
    &letters_part,
    &context_part,
    NULL,
};
