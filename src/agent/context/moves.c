#include "agent/context/moves.h"

#include "agent/state/module.h"
#include "base/memory.h"
#include "store/moves.h"

/* One change can move a subject's windows in several ways, so that many of the latest groups stay open. */
#define OPEN_GROUPS 16
/* Old moves go in batches. */
#define SLACK_PART 60

/* Windows that have made the same move since the last commit. */
typedef struct Group {
    uid_t uid;
    char *subject;
    Move move;
    JobIds jobs; /* none for the subject's own move */
} Group;

typedef struct Moves {
    Group *groups;
    size_t count;
    usec_t oldest_at; /* in the store; 0 for none */
} Moves;

static Group *add_group(Moves *self, const Subject *subject, Proximity from, Proximity to) {
    GROW(self->groups, self->count);
    self->groups[self->count] =
        (Group){subject->user->uid, string_copy(subject->name), {clock_usec(CLOCK_REALTIME), from, to}};
    return &self->groups[self->count++];
}

void moves_note_subject(Agent *agent, const Subject *subject, Proximity to) {
    if (to != subject->proximity)
        add_group(agent->moves, subject, subject->proximity, to);
}

static Group *find_group(const Moves *self, const Window *window, Proximity to) {
    /* A group's time must not be before the window's last move, or before the window was there. */
    usec_t since = window->since + wall_offset();
    for (size_t back = 1; back <= MIN(self->count, (size_t)OPEN_GROUPS); back++) {
        Group *group = &self->groups[self->count - back];
        if (group->jobs.count > 0 && group->move.from == window->proximity && group->move.to == to &&
            group->move.at >= since && group->uid == window->subject->user->uid &&
            streq(group->subject, window->subject->name))
            return group;
    }
    return NULL;
}

void moves_note_window(Agent *agent, const Window *window, Proximity to) {
    if (to == window->proximity)
        return;
    Group *group = find_group(agent->moves, window, to)
                       ?: add_group(agent->moves, window->subject, window->proximity, to);
    job_ids_push(&group->jobs, window->job_id);
}

void moves_note_new_window(Agent *agent, const Job *job) {
    store_redo_begin(agent->store);
    store_replace_window(agent->store, job->id, job->window ? job->window->proximity : PROXIMITY_DISTANT,
                         clock_usec(CLOCK_REALTIME));
    store_redo_end(agent->store);
}

static void moves_clear(Agent *agent) {
    Moves *self = agent->moves;
    for (size_t i = 0; i < self->count; i++) {
        free(self->groups[i].subject);
        job_ids_clear(&self->groups[i].jobs);
    }
    free(TAKE(self->groups));
    self->count = 0;
}

static void moves_write(Agent *agent, usec_t now) {
    Moves *self = agent->moves;
    for (Group *group = self->groups; group < self->groups + self->count; group++) {
        if (agent->config.context_history_usec == 0) {
            store_skip_move(agent->store, group->move.at);
            continue;
        }
        job_ids_sort(&group->jobs);
        store_add_move(agent->store, group->uid, group->subject, group->move, &group->jobs);
        self->oldest_at = self->oldest_at ?: group->move.at;
    }
}

void moves_erase(Agent *agent, uid_t uid, const char *subject) {
    /* Or the commit would write them after the erasure. */
    store_redo_begin(agent->store);
    moves_write(agent, 0);
    store_redo_end(agent->store);
    moves_clear(agent);
    store_erase_moves(agent->store, uid, subject, clock_usec(CLOCK_REALTIME));
}

static void moves_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (commit->succeeded)
        moves_clear(agent);
}

/* On the wall clock. */
static usec_t expires_at(const Agent *agent) {
    usec_t kept_usec = agent->config.context_history_usec, oldest_at = agent->moves->oldest_at;
    return oldest_at > 0 ? oldest_at + kept_usec + kept_usec / SLACK_PART : USEC_NEVER;
}

static void moves_advance(Agent *agent, usec_t now) {
    usec_t wall_now = now + wall_offset(), before = wall_now - agent->config.context_history_usec;
    if (expires_at(agent) > wall_now || !transaction_may_write(agent))
        return;
    usec_t oldest_at = store_expire_moves(agent->store, before + 1);
    agent->moves->oldest_at =
        oldest_at > 0 ? MAX(oldest_at, before + USEC_PER_SEC) : 0; /* if the store fails */
}

static usec_t moves_next(Agent *agent, usec_t now) {
    usec_t at = expires_at(agent);
    return at == USEC_NEVER ? at : MAX(at - wall_offset(), now);
}

static int moves_restore(Agent *agent, Error *error) {
    agent->moves->oldest_at = store_expire_moves(agent->store, 0);
    return 0;
}

const Module moves_module = {
    .state = {offsetof(Agent, moves), sizeof(Moves)},
    .restore = moves_restore,
    .free = moves_clear,
    .advance = moves_advance,
    .write = moves_write,
    .committed = moves_committed,
    .settle = moves_next,
};
