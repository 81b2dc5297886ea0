/* The gateway's side of the agent's socket. */
#pragma once

#include "gateway/gateway.h"

int bus_connect(const Gateway *gateway, sd_bus **ret);
/* The text of a call of that method, which may have no request. The caller frees it. */
char *bus_call_text(const char *token, const char *method, const json_t *request);
int bus_new_call(sd_bus *bus, const char *method, const char *text, sd_bus_message **ret);
int bus_read_reply(sd_bus_message *message, json_t **ret);
/* The HTTP status of the agent's refusal, or 0 if the agent did not answer. */
unsigned bus_refusal_status(const sd_bus_error *failure);
