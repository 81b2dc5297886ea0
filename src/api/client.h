/* Calls to the agent, on its own socket. The first call connects. A call fails with -ECONNRESET if the agent
 * went away before it answered, and with -EREMOTEIO if the agent refused. A NULL request is {}, and a NULL
 * `ret` drops the reply. */
#pragma once

#include "api/frame.h"
#include "base/time.h"
#include "format/json.h"

/* A zeroed Client uses NIGH_SOCKET, else the user's own agent if it has a socket, else the system's. */
typedef struct Client {
    char *socket;
    const int *stdio; /* three descriptors to send in place of this process's own, or NULL */
    bool connected;
    int fd;
    uint32_t serial, awaited; /* of the latest call, and of the latest from client_send() */
    Frame incoming, reply;    /* the latter to client_send() */
    usec_t connected_at, lost_at;
} Client;

void client_clear(Client *client);
/* The socket that a zeroed Client uses. The caller frees it. */
char *client_default_socket(void);

/* For a method that answers at once: an agent that hangs is an error. */
int client_call(Client *client, const char *method, const json_t *request, json_t **ret, Error *error);
/* For one or two strings, and perhaps this process's stdio. It waits for as long as the agent needs. */
typedef struct Arguments {
    const char *first, *second;
    bool stdio;
} Arguments;
int client_call_with(Client *client, const char *method, Arguments arguments, json_t **ret, Error *error);
/* For a method that is safe to repeat. It waits for as long as the agent needs, across restarts too. */
int client_call_patiently(Client *client, const char *method, const json_t *request, json_t **ret,
                          Error *error);

/* A call in two halves, between which other calls may be made. client_receive() returns -EINTR while
 * `interrupt_fd` is readable, and can then be called again. */
int client_send(Client *client, const char *method, const json_t *request, Error *error);
int client_receive(Client *client, int interrupt_fd, json_t **ret, Error *error);

/* After -ECONNRESET: waits up to a minute for the agent's successor. */
int client_reconnect(Client *client, Error *error);
