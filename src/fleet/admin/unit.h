/* Starting nigh-fleet on a host that has just joined. */
#pragma once

/* Enables and starts its systemd unit, if that is installed and serves the agent at this socket. Otherwise it
 * returns the command that is left to run, which the caller frees. */
char *unit_start(const char *socket, const char *account);
