#include "fleet/session.h"

extern const Part connection_facts_part;
extern const Part context_part;
extern const Part election_part;

extern const Part letters_part;
extern const Part pieces_part;
extern const Part views_part;
extern const Part sync_part;

const Part *const session_parts[] = {
    &sync_part,   &letters_part, &connection_facts_part, &context_part,
    &pieces_part, &views_part,   &election_part,         NULL,
};
