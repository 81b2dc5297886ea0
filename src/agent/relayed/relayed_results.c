/* ReadResult and OpenResult for a fleet's job. OpenResult gives a file, so the pieces are first gathered in
 * one that has no name. That copy serves later calls too. */
#include <fcntl.h>
#include <inttypes.h>

#include "agent/access/with_token.h"
#include "agent/fleet/relay.h"
#include "agent/jobs/open_result.h"
#include "agent/relayed/job_host.h"
#include "agent/state/module.h"
#include "base/log.h"

/* A copy goes once it has been unused for this long. */
#define IDLE_USEC (30 * USEC_PER_SEC)
/* Past this many of one user's, or their history-logs in bytes, the least recently used is emptied. */
#define COPIES_MAX 32

typedef struct RelayedResults {
    List copies; /* the least recently used first */
} RelayedResults;

typedef struct Copy {
    uid_t uid; /* who asked */
    JobId job;
    int64_t ended_at; /* tells this result from that of a job which was queued again */
    char *name;
    int64_t size, filled;
    int fd;
    usec_t used_at;
    Link link;
} Copy;

/* It is emptied, or a user who keeps the descriptor would keep the space too. */
static void copy_free(Agent *agent, Copy *copy) {
    list_remove(&agent->relayed_results->copies, &copy->link);
    if (ftruncate(copy->fd, 0) < 0)
        log_errno(-errno, "job %" PRIu64 ": cannot empty the copy of its result", copy->job);
    close(copy->fd);
    free(copy->name);
    free(copy);
}

static Copy *copy_find(const Call *call, const FleetJob *job) {
    list_foreach (Copy, copy, &call->agent->relayed_results->copies, link) {
        if (copy->job == job->id && copy->uid == call->client->identity.uid &&
            copy->ended_at == fleet_row_number(job->row, "ended_at", INT64_MAX))
            return copy;
    }
    return NULL;
}

/* One that is still being filled stays, or two calls could undo each other's work for ever. */
static int make_room(Agent *agent, uid_t uid, int64_t bytes, Error *error) {
    List *copies = &agent->relayed_results->copies;
    int64_t bytes_max = MAX(agent_limits(agent, uid)->history_logs_bytes, bytes);
    size_t count = 1;
    list_foreach (Copy, copy, copies, link) {
        count += copy->uid == uid;
        bytes += copy->uid == uid ? copy->size : 0;
    }
    list_foreach (Copy, copy, copies, link) {
        if (copy->uid != uid || copy->filled < copy->size || (count <= COPIES_MAX && bytes <= bytes_max))
            continue;
        count--;
        bytes -= copy->size;
        copy_free(agent, copy);
    }
    return count <= COPIES_MAX && bytes <= bytes_max
               ? 0
               : error_set(error, EDQUOT,
                           "too many of your results are on their way from other hosts; try again");
}

static int copy_new(const Call *call, const FleetJob *job, const json_t *piece, Copy **ret, Error *error) {
    Agent *agent = call->agent;
    Copy copy = {call->client->identity.uid, job->id, fleet_row_number(job->row, "ended_at", INT64_MAX),
                 .size = fleet_row_number(piece, "size", INT64_MAX), .used_at = agent_now()};
    int r = make_room(agent, copy.uid, copy.size, error);
    if (r < 0)
        return r;
    if ((copy.fd = openat(agent->logs_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0)
        return error_errno(error, -errno, "cannot make a copy of the result of job %" PRIu64, job->id);
    json_get_bytes(piece, "name", &copy.name, error);
    *ret = NEW(Copy);
    **ret = copy;
    list_append(&agent->relayed_results->copies, &(*ret)->link);
    return 0;
}

/* Another call may have added the same piece meanwhile. */
static int copy_add(Copy *copy, const json_t *piece, Error *error) {
    CLEANUP(freep) char *data = NULL;
    size_t size = 0;
    if (fleet_row_number(piece, "offset", INT64_MAX) != copy->filled || copy->filled == copy->size)
        return 0;
    if (base64_decode(json_string_value(json_object_get(piece, "data_base64")) ?: "", &data, &size) < 0 ||
        size == 0 || fleet_row_number(piece, "size", INT64_MAX) != copy->size)
        return error_set(error, EIO, "the result of job %" PRIu64 " has changed; try again", copy->job);
    errno = ENOSPC;
    if (pwrite(copy->fd, data, size, copy->filled) != (ssize_t)size)
        return error_errno(error, -errno, "cannot make a copy of the result of job %" PRIu64, copy->job);
    copy->filled += (int64_t)size;
    return 0;
}

static int copy_send(Call *call, const Copy *copy, Error *error) {
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", copy->fd);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, -errno, "cannot open the result of job %" PRIu64, copy->job)
                  : call_reply_with_result(call, fd, copy->name, copy->size, error);
}

static int find_done_job(Call *call, JobId id, FleetJob *ret, Error *error) {
    int r = call_find_fleet_job(call, id, ret, error);
    if (r > 0 && (ret->state != JOB_DONE || !ret->host))
        return error_set(error, ENOENT, "job %" PRIu64 " has no result: it is %s, not done", id,
                         job_state_names[ret->state]);
    return r;
}

static int ask_piece(Call *call, const FleetJob *job, int64_t offset, json_t **ret, Error *error) {
    json_t *request = must(json_pack("{s:I, s:I}", "id", (json_int_t)job->id, "offset", (json_int_t)offset));
    int r = relay_ask(call, job->host, "ReadResult", request, ret, error);
    return r < 0 ? host_explain(r, job->host, "result", job->id, error) : r;
}

static int gather(Call *call, const FleetJob *job, Error *error) {
    List *copies = &call->agent->relayed_results->copies;
    Copy *copy = copy_find(call, job);
    while (!copy || copy->filled < copy->size) {
        json_t *piece = NULL;
        int r = ask_piece(call, job, copy ? copy->filled : 0, &piece, error);
        if (r <= 0 || (!copy && (r = copy_new(call, job, piece, &copy, error)) < 0))
            return r;
        if ((r = copy_add(copy, piece, error)) < 0) {
            copy_free(call->agent, copy);
            return r;
        }
        copy->used_at = agent_now();
        relay_forget_answer(call, job->host, "ReadResult");
    }
    copy->used_at = agent_now();
    list_remove(copies, &copy->link);
    list_append(copies, &copy->link);
    return copy_send(call, copy, error);
}

static int route_open_result(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (!id)
        return ROUTE_ON;
    bool needs_token = call->client->is_gateway || json_object_get(request, "token");
    int r = needs_token ? token_call_admit(call, request, "OpenResult", error) : 1;
    FleetJob job;
    if (r <= 0 || (r = find_done_job(call, id, &job, error)) <= 0)
        return r;
    return streq(job.host, fleet_membership(call->agent)->host) ? open_result_here(call, request, error)
                                                                : gather(call, &job, error);
}

static int route_read_result(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (!id)
        return ROUTE_ON;
    int64_t offset = 0;
    json_t *piece = NULL;
    FleetJob job;
    int r = json_get_integer(request, "offset", 0, INT64_MAX, &offset, error);
    if (r < 0 || (r = find_done_job(call, id, &job, error)) <= 0 ||
        (r = ask_piece(call, &job, offset, &piece, error)) <= 0)
        return r;
    return call_reply(call, json_incref(piece));
}

/* The kernel grants that lease only on a file that nobody else has open. */
static bool is_being_read(const Copy *copy) {
    if (fcntl(copy->fd, F_SETLEASE, F_WRLCK) < 0)
        return errno == EAGAIN;
    fcntl(copy->fd, F_SETLEASE, F_UNLCK);
    return false;
}

static usec_t results_settle(Agent *agent, usec_t now) {
    usec_t next = USEC_NEVER;
    list_foreach (Copy, copy, &agent->relayed_results->copies, link) {
        if (now >= copy->used_at + IDLE_USEC && is_being_read(copy))
            copy->used_at = now;
        if (now >= copy->used_at + IDLE_USEC)
            copy_free(agent, copy);
        else
            next = MIN(next, copy->used_at + IDLE_USEC);
    }
    return next;
}

/* Whoever is reading one may finish. */
static void results_free(Agent *agent) {
    list_foreach (Copy, copy, &agent->relayed_results->copies, link) {
        close(copy->fd);
        free(copy->name);
        free(copy);
    }
}

const Module relayed_results_module = {
    .state = {offsetof(Agent, relayed_results), sizeof(RelayedResults)},
    .routes = (const Route[]){{"OpenResult", route_open_result}, {"ReadResult", route_read_result}, {}},
    .settle = results_settle,
    .free = results_free,
};
