/* `nigh-calendar --offsets=ZONE`, which the agent runs as a trigger's owner. */
#pragma once

/* Prints the zone as format/offsets.h reads it, or else why it cannot. An empty name means the machine's
 * zone. Returns the exit status. */
int offsets_print(const char *name);
