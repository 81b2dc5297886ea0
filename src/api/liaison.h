/* The line between the agent and nigh-fleet: named messages with a JSON object each, both ways and in order.
 * A message is a note, or a question that gets one answer. Both programs come from one build. */
#pragma once

#include <systemd/sd-event.h>

#include "format/json.h"

#define LIAISON_MESSAGE_BYTES_MAX ((size_t)128 << 20)

typedef struct Liaison Liaison;

/* The reply is lent, and is NULL if `r` is negative. */
typedef void (*Answered)(void *userdata, int r, json_t *reply, const Error *error);

typedef struct LiaisonHooks {
    /* The body is lent. `question` is 0 for a note. */
    void (*heard)(void *userdata, const char *name, json_t *body, uint32_t question);
    /* The other side has gone. Free the liaison here or later, and in no other callback. */
    void (*broken)(void *userdata);
} LiaisonHooks;

/* Takes the socket. */
Liaison *liaison_new(sd_event *event, int fd, const LiaisonHooks *hooks, void *userdata);
/* Open questions fail with -ENOTCONN and that message. Returns NULL. */
Liaison *liaison_free(Liaison *self, const char *why);

/* These take the reference, and call nothing back before they return. */
void liaison_tell(Liaison *self, const char *name, json_t *body);
void liaison_ask(Liaison *self, const char *name, json_t *body, Answered answered, void *userdata);
void liaison_answer(Liaison *self, uint32_t question, json_t *reply);
void liaison_refuse(Liaison *self, uint32_t question, int r, const Error *error);
