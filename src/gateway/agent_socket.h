/* The way to the agent's socket. If that lies in a folder which only root can enter, a child stays root to
 * look the path up, again after each restart of the agent. That is all it does: it reads nothing of what it
 * is sent, and the gateway connects with its own identity, so the socket's mode and the agent's checks apply.
 */
#pragma once

#include <sys/types.h>

typedef struct AgentSocket {
    const char *path;
    pid_t finder; /* that child, or 0 */
    int finder_fd;
} AgentSocket;

/* Before root is given up. */
int agent_socket_start_finder(AgentSocket *agent);
/* After that. Ends the child unless it is needed, and fails if this user may not use the socket at all. */
int agent_socket_check(AgentSocket *agent);
void agent_socket_clear(AgentSocket *agent);

/* Yields a connection that does not block. */
int agent_socket_connect(const AgentSocket *agent);
