/* Calls to the agent, on its own socket. The first call connects. A call fails with -ECONNRESET if the agent
 * went away before it answered, and with -EREMOTEIO if the agent refused. A NULL request is {}, and a NULL
 * `ret` drops the reply. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/time.h"
#include "format/json.h"

/* A zeroed Client uses NIGH_SOCKET, else the user's own agent if it has a socket, else the system's. */
typedef struct Client {
    char *socket;
    sd_bus *bus;
    sd_bus_message *reply; /* to client_send() */
    usec_t connected_at, lost_at;
} Client;

void client_clear(Client *client);
/* The socket that a zeroed Client uses. The caller frees it. */
char *client_default_socket(void);

/* For a method that answers at once: an agent that hangs is an error. */
int client_call(Client *client, const char *method, const json_t *request, json_t **ret, Error *error);
/* For any arguments, as sd_bus_message_append() takes them. It waits for as long as the agent needs. */
int client_call_with(Client *client, const char *method, json_t **ret, Error *error, const char *types, ...);
/* For a method that is safe to repeat. It waits for as long as the agent needs, across restarts too. */
int client_call_patiently(Client *client, const char *method, const json_t *request, json_t **ret,
                          Error *error);

/* A call in two halves, between which other calls may be made. client_receive() returns -EINTR while
 * `interrupt_fd` is readable, and can then be called again. */
int client_send(Client *client, const char *method, const json_t *request, Error *error);
int client_receive(Client *client, int interrupt_fd, json_t **ret, Error *error);

/* After -ECONNRESET: waits up to a minute for the agent's successor. */
int client_reconnect(Client *client, Error *error);
