/* Status on a host that is in a fleet. */
#pragma once

/* As the database counts hosts. It ends in NULL. */
extern const char *const fleet_host_states[];
