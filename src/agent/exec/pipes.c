#include "agent/exec/pipes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/state/module.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/need.h"
#include "core/together.h"
#include "format/units.h"

#define PIPELINE_JOBS_MAX 64
#define BROKEN_MAX 128

typedef enum Side {
    SIDE_READ,
    SIDE_WRITE
} Side;

typedef struct PipeId {
    uint64_t device, inode;
    uid_t uid; /* of the jobs at a named pipe, which other users may be able to open unasked */
} PipeId;

typedef struct Pipe {
    PipeId id;
    List sides[2]; /* of End, the oldest first */
} Pipe;

typedef struct End {
    struct Member *member;
    Pipe *pipe; /* NULL for a descriptor that is no pipe */
    Side side;
    Tie *tie;
    Link of_pipe;
} End;

typedef struct Member {
    JobId id;
    Job *job; /* valid only after sweep() */
    End ends[3];
    int writer_fd; /* keeps its input from ending before it has been stopped */
    Link of_pipes;
} Member;

/* The end that a job of a refused pipeline had. Its peer may have yet to arrive. */
typedef struct Broken {
    PipeId id;
    Side side;
    uid_t uid;
} Broken;

typedef struct Pipes {
    Index pipes;
    List members;
    uint64_t unnamed_device;
    Broken broken[BROKEN_MAX];
    size_t broken_count; /* ever */
} Pipes;

typedef struct Pipeline {
    Member *members[PIPELINE_JOBS_MAX + 1];
    size_t count;
} Pipeline;

static int pipe_compare(const void *first, const void *second) {
    const PipeId *a = first, *b = second;
    return COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode) ?: COMPARE(a->uid, b->uid);
}

/* Neither call asks a file system, which could hang. */
static bool identify(int fd, PipeId *ret) {
    struct statx status;
    if (fcntl(fd, F_GETPIPE_SZ) < 0 ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0)
        return false;
    *ret = (PipeId){(uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino};
    return true;
}

static End *oldest_at(const Pipe *pipe, Side side) {
    return list_first(&pipe->sides[side], End, of_pipe);
}

static Member *peer_of(const End *end) {
    const End *other = end->pipe ? oldest_at(end->pipe, !end->side) : NULL;
    return other ? other->member : NULL;
}

static void retie(Core *core, Pipe *pipe) {
    for (Side side = SIDE_READ; side <= SIDE_WRITE; side++) {
        list_foreach (End, end, &pipe->sides[side], of_pipe) {
            const Member *peer = peer_of(end);
            if (end->tie && peer && end->tie->job == peer->job)
                continue;
            core_untie(core, end->tie);
            end->tie = peer ? core_tie(core, TIE_PIPE, end->member->job, peer->job) : NULL;
        }
    }
}

static void retie_ends(Core *core, const Member *member) {
    for (const End *end = member->ends; end < member->ends + COUNT_OF(member->ends); end++)
        if (end->pipe)
            retie(core, end->pipe);
}

static Member *enter(Pipes *self, Job *job, const int stdio[3]) {
    Member *member = NULL;
    for (int i = 0; i < 3; i++) {
        PipeId id;
        if (!identify(stdio[i], &id))
            continue;
        if (id.device != self->unnamed_device)
            id.uid = job->user->uid;
        if (!member) {
            member = NEW(Member);
            *member = (Member){job->id, job, .writer_fd = -1};
            list_append(&self->members, &member->of_pipes);
        }
        Pipe *pipe = index_find(&self->pipes, &id);
        if (!pipe) {
            pipe = NEW(Pipe);
            pipe->id = id;
            index_add(&self->pipes, pipe);
        }
        End *end = &member->ends[i];
        *end = (End){member, pipe, i == STDIN_FILENO ? SIDE_READ : SIDE_WRITE};
        list_append(&pipe->sides[end->side], &end->of_pipe);
    }
    return member;
}

static void leave(Agent *agent, Member *member) {
    Pipes *self = agent->pipes;
    for (End *end = member->ends; end < member->ends + COUNT_OF(member->ends); end++) {
        Pipe *pipe = end->pipe;
        if (!pipe)
            continue;
        core_untie(agent->core, end->tie);
        list_remove(&pipe->sides[end->side], &end->of_pipe);
        if (pipe->sides[SIDE_READ].count + pipe->sides[SIDE_WRITE].count > 0)
            continue;
        index_remove(&self->pipes, pipe);
        free(pipe);
    }
    closep(&member->writer_fd);
    list_remove(&self->members, &member->of_pipes);
    free(member);
}

static void pipeline_add(Pipeline *pipeline, Member *member) {
    for (size_t i = 0; i < pipeline->count; i++)
        if (pipeline->members[i] == member)
            return;
    if (pipeline->count < COUNT_OF(pipeline->members))
        pipeline->members[pipeline->count++] = member;
}

/* Those that are tied to each other both ways. */
static Pipeline pipeline_of(Member *member) {
    Pipeline pipeline = {{member}, 1};
    for (size_t i = 0; i < pipeline.count; i++) {
        const End *ends = pipeline.members[i]->ends;
        for (const End *end = ends; end < ends + COUNT_OF(member->ends); end++)
            if (peer_of(end) && oldest_at(end->pipe, end->side) == end)
                pipeline_add(&pipeline, peer_of(end));
    }
    return pipeline;
}

static char *describe_excess(const Limit *limit, int64_t wanted) {
    switch ((Why)limit->why) {
    case WHY_USER_SLOTS:
        return string_format("%" PRId64 " slots, and slots-max is %" PRId64, wanted, limit->capacity);
    case WHY_ACCOUNT:
        return string_format("%" PRId64 " places, and their account may run %" PRId64, wanted,
                             limit->capacity);
    case WHY_RESOURCE:
        return string_format("%s=%" PRId64 ", and there are %" PRId64,
                             CONTAINER_OF(limit, Resource, limit)->name, wanted, limit->capacity);
    default:
        return string_format("%s of memory, and may have %s", format_size(wanted).text,
                             format_size(limit->capacity).text);
    }
}

static bool follows_broken(const Pipes *self, const Member *member) {
    for (const End *end = member->ends; end < member->ends + COUNT_OF(member->ends); end++) {
        for (size_t i = 0; end->pipe && i < MIN(self->broken_count, BROKEN_MAX); i++) {
            const Broken *broken = &self->broken[i];
            if (broken->side != end->side && broken->uid == member->job->user->uid &&
                pipe_compare(&broken->id, &end->pipe->id) == 0)
                return true;
        }
    }
    return false;
}

static int check_fit(Core *core, const Pipeline *pipeline, Error *error) {
    if (pipeline->count > PIPELINE_JOBS_MAX)
        return error_set(error, E2BIG, "a pipeline can have %d jobs", PIPELINE_JOBS_MAX);
    Job *jobs[PIPELINE_JOBS_MAX];
    for (size_t i = 0; i < pipeline->count; i++)
        jobs[i] = pipeline->members[i]->job;
    int64_t wanted;
    const Limit *limit = jobs_outgrow(core, jobs, pipeline->count, &wanted);
    CLEANUP(freep) char *excess = limit ? describe_excess(limit, wanted) : NULL;
    return excess ? error_set(error, EDQUOT, "the jobs of a pipeline run together: these %zu need %s",
                              pipeline->count, excess)
                  : 0;
}

/* Only that user's jobs. A named pipe is not remembered, since the next try would use it again. */
static void break_up(Agent *agent, const Pipeline *pipeline, const User *user, usec_t now) {
    Pipes *self = agent->pipes;
    for (size_t i = 0; i < pipeline->count; i++) {
        const Member *member = pipeline->members[i];
        if (member->job->user != user)
            continue;
        core_cancel(agent->core, member->job, WHY_PIPELINE_UNFIT, 0, now);
        for (const End *end = member->ends; end < member->ends + COUNT_OF(member->ends); end++)
            if (end->pipe && end->pipe->id.device == self->unnamed_device)
                self->broken[self->broken_count++ % BROKEN_MAX] =
                    (Broken){end->pipe->id, end->side, user->uid};
    }
}

/* Whether the end of another job has given it a new peer. */
static bool has_new_peer(const Member *member) {
    for (const End *end = member->ends; end < member->ends + COUNT_OF(member->ends); end++)
        if (peer_of(end) && end->tie->job != peer_of(end)->job && peer_of(end) != member)
            return true;
    return false;
}

static void sweep(Agent *agent, usec_t now) {
    List *members = &agent->pipes->members;
    size_t count = members->count;
    list_foreach (Member, member, members, of_pipes) {
        const Job *job = core_find_job(agent->core, member->id);
        if (!job || job_is_ended(job) || !job->run || !job->run->has_joined_pipes)
            leave(agent, member);
    }
    if (members->count == count)
        return;
    list_foreach (Member, member, members, of_pipes) {
        if (!has_new_peer(member))
            continue;
        Pipeline pipeline = pipeline_of(member);
        if (check_fit(agent->core, &pipeline, &(Error){}) < 0)
            break_up(agent, &pipeline, member->job->user, now);
        retie_ends(agent->core, member);
    }
}

int pipes_join(Run *run, const int stdio[3], Error *error) {
    if (run->has_joined_pipes)
        return 0;
    Agent *agent = run->agent;
    usec_t now = agent_now();
    sweep(agent, now);
    run->has_joined_pipes = true;
    Member *member = enter(agent->pipes, run->job, stdio);
    if (!member)
        return 0;
    Pipeline pipeline = pipeline_of(member);
    /* One that comes back after a restart was accepted then. */
    int r = run->attached ? 0
            : follows_broken(agent->pipes, member)
                ? error_set(error, EPIPE, "the rest of its pipeline was refused")
                : check_fit(agent->core, &pipeline, error);
    if (r >= 0) {
        retie_ends(agent->core, member);
        return 0;
    }
    break_up(agent, &pipeline, run->job->user, now);
    Member *reader = peer_of(&member->ends[STDOUT_FILENO]);
    if (reader && reader->job->progress.stop == STOP_CANCEL && reader->writer_fd < 0)
        reader->writer_fd = fcntl(stdio[STDOUT_FILENO], F_DUPFD_CLOEXEC, 3);
    leave(agent, member);
    return r;
}

bool pipes_lead_to(const Run *reader, JobId writer) {
    list_foreach (Member, member, &reader->agent->pipes->members, of_pipes) {
        const Member *step = member->id == reader->job->id ? member : NULL;
        /* Named pipes can make a circle. */
        for (size_t i = 0; step && i < PIPELINE_JOBS_MAX; i++) {
            step = peer_of(&step->ends[STDIN_FILENO]);
            if (step && step->id == writer)
                return true;
        }
    }
    return false;
}

static int pipes_restore(Agent *agent, Error *error) {
    agent->pipes->pipes.compare = pipe_compare;
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) < 0)
        return error_errno(error, -errno, "cannot make a pipe");
    PipeId id = {};
    identify(fds[0], &id);
    agent->pipes->unnamed_device = id.device;
    close(fds[0]);
    close(fds[1]);
    return 0;
}

static void pipes_free(Agent *agent) {
    list_foreach (Member, member, &agent->pipes->members, of_pipes) {
        leave(agent, member);
    }
}

const Module pipes_module = {
    .state = {offsetof(Agent, pipes), sizeof(Pipes)},
    .restore = pipes_restore,
    .free = pipes_free,
    .advance = sweep,
};
