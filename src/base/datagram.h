/* The journal and systemd's readiness protocol each take lines of KEY=VALUE in one datagram. The keeper,
 * which links no libsystemd, sends them with this. */
#pragma once

/* A path that begins with @ is abstract. */
int datagram_send(const char *path, const char *text);
