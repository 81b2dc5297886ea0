#include "api/liaison.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "api/frame.h"
#include "base/list.h"
#include "base/log.h"

/* A frame has a name and JSON. These two names are for what ends a question. */
#define ANSWER "="
#define REFUSAL "!"
/* Linux's largest. */
#define ERRNO_MAX 4095

typedef struct Unsent {
    Link link;
    Frame frame;
} Unsent;

typedef struct Question {
    Link link;
    uint32_t serial;
    Answered answered;
    void *userdata;
} Question;

struct Liaison {
    int fd;
    sd_event_source *source;
    const LiaisonHooks *hooks;
    void *userdata;
    Frame incoming;
    List unsent, questions;
    uint32_t serial;
};

static void unsent_free(Liaison *self, Unsent *unsent) {
    list_remove(&self->unsent, &unsent->link);
    frame_clear(&unsent->frame);
    free(unsent);
}

/* A failure shows at the next read. */
static void send_unsent(Liaison *self) {
    list_foreach (Unsent, unsent, &self->unsent, link) {
        int r = frame_send(self->fd, &unsent->frame, NULL);
        if (r == 0)
            break;
        if (r < 0)
            shutdown(self->fd, SHUT_RDWR);
        unsent_free(self, unsent);
    }
    sd_event_source_set_io_events(self->source, EPOLLIN | (self->unsent.count > 0 ? EPOLLOUT : 0));
}

static void send_message(Liaison *self, uint32_t serial, const char *name, json_t *body) {
    CLEANUP(freep) char *text = json_print(body);
    json_decref(body);
    /* The other end would break the line, for everyone who uses it. */
    if (streq(name, ANSWER) && strlen(text) + sizeof(ANSWER) >= LIAISON_MESSAGE_BYTES_MAX) {
        name = REFUSAL;
        free(text);
        text = string_format("{\"errno\": %d, \"message\": \"the fleet's answer is too large\"}", E2BIG);
    }
    Unsent *unsent = NEW(Unsent);
    unsent->frame = frame_new(serial, (const char *const[]){name, text, NULL});
    list_append(&self->unsent, &unsent->link);
    send_unsent(self);
}

void liaison_tell(Liaison *self, const char *name, json_t *body) {
    send_message(self, 0, name, body);
}

void liaison_ask(Liaison *self, const char *name, json_t *body, Answered answered, void *userdata) {
    self->serial = self->serial + 1 ?: 1;
    Question *question = NEW(Question);
    *question = (Question){.serial = self->serial, .answered = answered, .userdata = userdata};
    list_append(&self->questions, &question->link);
    send_message(self, question->serial, name, body);
}

void liaison_answer(Liaison *self, uint32_t question, json_t *reply) {
    send_message(self, question, ANSWER, reply);
}

void liaison_refuse(Liaison *self, uint32_t question, int r, const Error *error) {
    json_t *refusal = must(json_pack("{s:i}", "errno", -r));
    json_put_bytes(refusal, "message", error->message);
    send_message(self, question, REFUSAL, refusal);
}

static void end_question(Liaison *self, Question *question, int r, json_t *reply, const Error *error) {
    list_remove(&self->questions, &question->link);
    question->answered(question->userdata, r, reply, error);
    free(question);
}

static void take_answer(Liaison *self, uint32_t serial, bool is_refusal, json_t *body) {
    Error error = {};
    int64_t code = EIO;
    if (is_refusal) {
        json_get_integer(body, "errno", 1, ERRNO_MAX, &code, &error);
        error_format(&error, "%s", json_string_value(json_object_get(body, "message")) ?: "");
    }
    list_foreach (Question, question, &self->questions, link) {
        if (question->serial == serial) {
            end_question(self, question, is_refusal ? (int)-code : 0, is_refusal ? NULL : body, &error);
            return;
        }
    }
}

static int receive(Liaison *self) {
    int r = frame_receive_head(self->fd, &self->incoming);
    if (r > 0 && self->incoming.head.size > LIAISON_MESSAGE_BYTES_MAX)
        return -EMSGSIZE;
    if (r <= 0 || (r = frame_receive(self->fd, &self->incoming)) <= 0)
        return r;
    CLEANUP(frame_clear) Frame frame = self->incoming;
    self->incoming = (Frame){};
    const char *name = frame_string(&frame, 0), *text = frame_string(&frame, 1);
    json_auto_t *body = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    if (!json_is_object(body))
        return -EBADMSG;
    if (streq(name, ANSWER) || streq(name, REFUSAL))
        take_answer(self, frame.head.serial, streq(name, REFUSAL), body);
    else
        self->hooks->heard(self->userdata, name, body, frame.head.serial);
    return 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Liaison *self = userdata;
    if (events & EPOLLOUT)
        send_unsent(self);
    int r = events == EPOLLOUT ? 0 : receive(self);
    if (r >= 0)
        return 0;
    if (r != -ECONNRESET)
        log_errno(r, "the line between nighd and nigh-fleet");
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    self->hooks->broken(self->userdata);
    return 0;
}

Liaison *liaison_new(sd_event *event, int fd, const LiaisonHooks *hooks, void *userdata) {
    Liaison *self = NEW(Liaison);
    *self = (Liaison){.fd = fd, .hooks = hooks, .userdata = userdata};
    sd_event_add_io(event, &self->source, fd, EPOLLIN, on_ready, self);
    must(self->source);
    return self;
}

Liaison *liaison_free(Liaison *self, const char *why) {
    if (!self)
        return NULL;
    Error error;
    error_format(&error, "%s", why);
    while (self->questions.count > 0)
        end_question(self, list_first(&self->questions, Question, link), -ENOTCONN, NULL, &error);
    list_foreach (Unsent, unsent, &self->unsent, link) {
        unsent_free(self, unsent);
    }
    frame_clear(&self->incoming);
    sd_event_source_disable_unref(self->source);
    closep(&self->fd);
    free(self);
    return NULL;
}
