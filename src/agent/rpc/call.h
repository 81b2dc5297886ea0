/* One method call, from its arrival to its reply. A method either fails with an Error, or passes the call to
 * one of the functions here that return 0, and must not use it afterwards. */
#pragma once

#include <inttypes.h>

#include "agent/rpc/server.h"
#include "api/frame.h"

/* Room for the ids of the largest batch, and for more arguments than the kernel takes by default. */
#define REQUEST_VALUES_MAX 300000

typedef struct Call Call;

/* Builds a reply when the time has come. */
typedef json_t *(*Answer)(Call *call);

typedef struct Waiting Waiting;
typedef struct TokenCall TokenCall;
typedef struct Deferral Deferral;

/* A call as it came: on the bus, or else as a frame. */
typedef struct Request {
    sd_bus_message *message;
    Frame frame;
    size_t bytes; /* what its connection is charged while it is open */
} Request;

struct Call {
    Agent *agent;
    Client *client;     /* whose rights it has */
    Client *connection; /* the same, unless it came with a token */
    TokenCall *token_call;
    Request request;
    Link of_client, of_queue;
    List *queue;

    /* Arguments besides the JSON request; they last only until the method returns. */
    const char *lines, *origin;
    int stdio[3];

    /* While it waits for the store's lock, and has yet to run. It then keeps its whole frame too. */
    const char *method;
    json_t *arguments;

    /* What an answer needs. */
    Answer answer;
    JobIds ids;
    char *subject;
    uid_t uid;
    uint64_t offset;
    Waiting *waiting;
    Deferral *deferral;
    struct Helper *trial;
    char *secret;

    bool takes_effect; /* whether or not the commit succeeds */
    uint64_t flush;
    usec_t deadline;
};

/* Refuses a request that never became a call. */
void request_fail(Client *connection, const Request *request, int r, const Error *error);

/* The frame has only its head. */
Call *call_new(Client *client, Request request);
void call_free(Call *call);
/* Raises what its connection is charged for it to that much. Fails if the user may not hold it. */
int call_charge(Call *call, size_t bytes, Error *error);
/* Refuses JSON that has more values, before it is parsed: three bytes of it can take 250 in memory. */
int request_check_values(const char *text, size_t size, size_t values_max, Error *error);

/* Takes the reference. */
int call_reply(Call *call, json_t *reply);
int call_fail(Call *call, int r, const Error *error);
int call_defer(Call *call, CallQueue queue);
/* Replies once what the call has written is on disk. */
int call_reply_when_stored(Call *call, Answer answer);
/* The same, and once the kernel has done what follows from it, or has had its time. */
int call_reply_when_applied(Call *call, Answer answer);

/* For the flush. The failure is NULL after a commit that succeeded. */
void calls_committed(Agent *agent, const Error *failure);
usec_t calls_confirm(Agent *agent);

bool client_may_see_job(const Client *client, const StoredJob *job);
/* Another user's job is as absent as one that never was. */
int call_find_job(const Call *call, JobId id, StoredJob *ret, Error *error);
/* The same for the request's "id". */
int call_load_job(const Call *call, const json_t *request, StoredJob *ret, Error *error);
/* Whoever can steer what a job does can use its groups. */
bool call_has_groups_of(const Call *call, const StoredJob *job);
/* Reads the request's "ids" into the call, sorted and without repeats. */
int call_read_ids(Call *call, const json_t *request, size_t count_max, Error *error);
/* Its place among them, or NULL. */
const JobId *call_find_id(const Call *call, JobId id);

/* Answers: {}, those ids, and their jobs' outcomes. */
json_t *call_answer_nothing(Call *call);
json_t *call_answer_ids(Call *call);
json_t *call_answer_outcomes(Call *call);
