/* One method call, from its arrival to its reply. A method either fails with an Error, or passes the call to
 * one of the functions here that return 0, and must not use it afterwards. */
#pragma once

#include "agent/rpc/client.h"
#include "api/frame.h"
#include "format/ids.h"
#include "format/json.h"

/* Room for the ids of the largest batch, and for more arguments than the kernel takes by default. */
#define REQUEST_VALUES_MAX 300000

typedef struct Call Call;

/* Builds a reply when the time has come. */
typedef json_t *(*Answer)(Call *call);

/* A call as it came: on the bus, or else as a frame. */
typedef struct Request {
    sd_bus_message *message;
    Frame frame;
    size_t bytes; /* what its connection is charged while it is open */
} Request;

/* What a call came with. */
typedef struct CallArguments {
    Frame frame;
    json_t *request;
    const char *lines, *origin; /* for a method that takes these instead */
    int stdio[3];
} CallArguments;

struct Call {
    Agent *agent;
    const struct Method *method;
    Client *client;     /* whose rights it has */
    Client *connection; /* the same, unless it came with a token */
    struct TokenCall *token_call;
    Request request;
    CallArguments *arguments; /* only until the method returns */
    Link of_client;

    /* What it is about, from call_read_ids() and call_read_subject(). */
    JobIds ids;
    JobIds arrays; /* that it named, and whose tasks are among `ids` instead */
    char *subject;
    uid_t uid;

    /* The method's own. */
    void *userdata;
    void (*free_userdata)(void *userdata);

    /* On a host that is in a fleet. */
    struct {
        json_t *answers; /* from fleet_ask() */
        uint64_t question;
        void (*amend)(Call *call, json_t *reply); /* a route's, which adds to the method's reply */
        void *state;                              /* a route's own */
        void (*free_state)(void *state);
        /* Of a call that another host has relayed. It gets the reply, or else the failure. */
        void (*deliver)(Call *call, json_t *reply, int r, const Error *error);
        uint64_t reader; /* stands for its connection on that host */
        bool stays_here; /* no route is tried */
    } fleet;

    /* While it waits. */
    List *queue;
    Link of_queue;
    Answer answer;
    CallArguments kept; /* of one that is put off */
    bool is_postponed, is_polling;
    bool takes_effect; /* whether or not the commit succeeds */
    uint64_t flush;    /* that committed it */
    int64_t ticket;    /* for what that left in the backlog */
    usec_t deadline;   /* for the kernel to carry it out */
};

/* Refuses a request that never became a call. */
void request_fail(Client *connection, const Request *request, int r, const Error *error);

/* The frame has only its head. */
Call *call_new(Client *client, Request request);
void call_free(Call *call);
void call_arguments_clear(CallArguments *arguments);
/* Returns the userdata, which is freed with the call. */
void *call_set_userdata(Call *call, void *userdata, void (*free_userdata)(void *userdata));
/* Raises what its connection is charged for it to that much. Fails if the user may not hold it. */
int call_charge(Call *call, size_t bytes, Error *error);
/* Refuses JSON that has more values, before it is parsed: three bytes of it can take 250 in memory. */
int request_check_values(const char *text, size_t size, size_t values_max, Error *error);

/* Takes the reference. */
int call_reply(Call *call, json_t *reply);
int call_fail(Call *call, int r, const Error *error);
/* Puts the call in a list of its module's, which it leaves when it is freed. */
int call_defer(Call *call, List *queue);
/* The same for one that only waits for news, and may be ended at any time. */
int call_poll(Call *call, List *queue);
/* The same for one that has had no effect yet. calls_resume() runs it again from the start. */
int call_postpone(Call *call, List *queue);
void calls_fail(List *queue, int r, const Error *error);
/* Replies once what the call has written is on disk. */
int call_reply_when_stored(Call *call, Answer answer);
/* The same, and once the kernel has done what follows from it, or has had its time. */
int call_reply_when_applied(Call *call, Answer answer);

/* For the flush: whether any call waits for the commit, and whether all those only steer the core. */
bool calls_await_commit(const Agent *agent);
bool calls_can_wait(const Agent *agent);

int call_check_administrator(const Call *call, const char *deed, Error *error);
/* Reads the request's "subject" and "uid" into the call. */
int call_read_subject(Call *call, const json_t *request, uid_t default_uid, Error *error);
/* Reads the request's "ids" into the call, sorted and without repeats. */
int call_read_named_ids(Call *call, const json_t *request, size_t count_max, Error *error);
/* Replaces each array among them by its tasks in those states, a bit for each, or if it has none by its last.
 */
int call_expand_arrays(Call *call, unsigned states, Error *error);
/* Both, for the unfinished tasks. */
int call_read_ids(Call *call, const json_t *request, size_t count_max, Error *error);
/* Its place among them, or NULL. */
const JobId *call_find_id(const Call *call, JobId id);

/* Answers: {}, and those ids. */
json_t *call_answer_nothing(Call *call);
json_t *call_answer_ids(Call *call);
