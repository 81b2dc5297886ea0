#include "agent/sleep/judge.h"

#include "base/macro.h"

/* Over these, it has work of its own. A log's lines stay below the second. */
#define BUSY_CPUS 0.01
#define BUSY_BYTES_PER_SEC (64 * 1024)
/* What a health check may cost before it counts as work. */
#define VISIT_CPU_USEC (5 * USEC_PER_MSEC)

/* Over a shorter span, one tick of a runtime's timers would look like work. */
#define WINDOW_MIN_USEC (250 * USEC_PER_MSEC)
#define WINDOW_MAX_USEC (15 * USEC_PER_SEC)
#define MOMENT_MIN_USEC (50 * USEC_PER_MSEC)
#define MOMENT_MAX_USEC USEC_PER_SEC
#define START_LOOK_MIN_USEC (20 * USEC_PER_MSEC)
#define START_USEC USEC_PER_MINUTE

/* Many messages are never answered, so no wait for an answer can last. */
#define PATIENCE_USEC TRAFFIC_PATIENCE_USEC
/* For a datagram to a server that is not known to answer any: as long as a DNS client waits. */
#define DATAGRAM_PATIENCE_USEC (5 * USEC_PER_SEC)

static usec_t window_usec(const Judge *judge) {
    return CLAMP(judge->idle_usec / 2, WINDOW_MIN_USEC, WINDOW_MAX_USEC);
}

/* It must have been calm for this long just before it is frozen. */
static usec_t moment_usec(const Judge *judge) {
    return CLAMP(judge->idle_usec / 4, MOMENT_MIN_USEC, MOMENT_MAX_USEC);
}

usec_t judge_answer_usec(const Judge *judge) {
    return CLAMP(judge->idle_usec / 2, MOMENT_MIN_USEC, MOMENT_MAX_USEC);
}

static void enter(Judge *judge, SleeperState state, usec_t now) {
    SleeperStatus *status = &judge->status;
    if (status->state != state)
        status->since = now;
    status->state = state;
    status->proximity = state == SLEEPER_ASLEEP                                   ? PROXIMITY_OUT
                        : state == SLEEPER_STARTING || state == SLEEPER_ANSWERING ? PROXIMITY_IN
                                                                                  : PROXIMITY_NEAR;
}

Judge judge_new(usec_t idle_usec, bool has_unseen_socket, usec_t now) {
    return (Judge){
        .status = {SLEEPER_STARTING, now, PROXIMITY_IN},
        .idle_usec = idle_usec,
        .due_at = now,
        .is_unseen = true,
        .used_at = now,
        .began_at = now,
        .has_unseen_socket = has_unseen_socket,
    };
}

static bool is_starting(const Judge *judge) {
    return judge->status.state == SLEEPER_STARTING || judge->status.state == SLEEPER_NOT_LISTENING;
}

static void note_use(Judge *judge, usec_t at) {
    if (at <= judge->used_at)
        return;
    judge->used_at = at;
    judge->status.unused_since = 0;
}

static void note_traffic(Judge *judge, usec_t at) {
    note_use(judge, at);
    if (at <= judge->traffic_at)
        return;
    judge->traffic_at = at;
    judge->status.has_traffic = true;
}

void judge_inherit_traffic(Judge *judge, usec_t now) {
    note_traffic(judge, now);
}

static void note_exchange(Judge *judge, usec_t at, usec_t lasts_usec) {
    if (at == 0)
        return;
    note_traffic(judge, at);
    judge->answers_until = MAX(judge->answers_until, at + lasts_usec);
}

/* Unseen requests may come for as long as it is awake, so only a sleep shows that there are none. */
static usec_t traffic_ends_at(const Judge *judge) {
    const SleeperStatus *status = &judge->status;
    usec_t from = judge->is_unseen ? status->unused_since : judge->traffic_at;
    return status->has_traffic && from > 0 ? from + judge->idle_usec : USEC_NEVER;
}

static void expire_traffic(Judge *judge, usec_t now) {
    if (traffic_ends_at(judge) <= now)
        judge->status.has_traffic = false;
}

bool judge_traffic(Judge *judge, const Traffic *traffic, usec_t now) {
    if (judge->status.state == SLEEPER_ASLEEP || judge->status.state == SLEEPER_SUSPENDED)
        return false;
    note_exchange(judge, traffic->exchange_at, judge_answer_usec(judge));
    if (judge->answers_until <= now)
        return false;
    enter(judge, SLEEPER_ANSWERING, now);
    judge->due_at = judge->answers_until;
    return true;
}

/* The time until which the answer to a datagram may still be in the making. */
static usec_t owes_until(const Look *look) {
    const Traffic *traffic = &look->traffic;
    if (traffic->owes_at > 0)
        return traffic->owes_at + (traffic->answers_datagrams ? PATIENCE_USEC : DATAGRAM_PATIENCE_USEC);
    return 0;
}

/* A connection that the probes see counts as use only once it has outlasted a look, as no health check does.
 * It then counts until the look that finds it gone. */
static void follow_sockets(Judge *judge, const Look *look, usec_t now) {
    const Sockets *sockets = &look->sockets;
    judge->sees_inet = look->has_probes && !judge->has_unseen_socket;
    judge->is_unseen = !judge->sees_inet || sockets->listens_on_unix;
    if (!judge->sees_inet)
        note_exchange(judge, sockets->datagram_at, DATAGRAM_PATIENCE_USEC);
    bool was_held_open = judge->is_held_open, may_be_check = look->traffic.visits != judge->last.visits;
    judge->is_held_open =
        sockets->has_connection &&
        (was_held_open || (!may_be_check && (judge->is_unseen || judge->sockets.has_connection)));
    judge->sockets = *sockets;
    if (judge->is_held_open || was_held_open)
        note_traffic(judge, now);
}

/* Whether it has worked between the readings, as if they were at least that far apart. */
static bool has_worked(Judge *judge, const Reading *from, const Reading *to, usec_t least_usec) {
    usec_t span_usec = MAX(to->at - from->at, 1);
    double seconds = usec_to_seconds(MAX(span_usec, least_usec));
    int64_t cpu_usec = to->cpu_usec - from->cpu_usec;
    int64_t checks_usec = (int64_t)(to->visits - from->visits) * VISIT_CPU_USEC;
    bool has_computed = usec_to_seconds(cpu_usec - checks_usec) > BUSY_CPUS * seconds;
    if (!has_computed && (double)(to->io_bytes - from->io_bytes) <= BUSY_BYTES_PER_SEC * seconds)
        return false;
    judge->work = has_computed ? WORK_CPU : WORK_DISK;
    judge->cpus = (double)cpu_usec / (double)span_usec;
    return true;
}

typedef enum Activity {
    ACTIVITY_NONE,
    ACTIVITY_STIRRING, /* just now; that only puts off a freeze */
    ACTIVITY_WORKING,
} Activity;

/* What it does on waking is not work: its timers have run out, and its pages may have to be read back. */
static Activity follow_work(Judge *judge, const Look *look, usec_t now) {
    Reading reading = {now, look->cpu_usec, look->io_bytes, look->traffic.visits};
    Activity activity = ACTIVITY_NONE;
    if (judge->window.at > 0 && has_worked(judge, &judge->window, &reading, window_usec(judge)))
        activity = ACTIVITY_WORKING;
    else if (look->has_ready_thread || judge->last.at == 0 ||
             has_worked(judge, &judge->last, &reading, moment_usec(judge)))
        activity = ACTIVITY_STIRRING;
    if (judge->window.at == 0 || activity == ACTIVITY_WORKING || now - judge->window.at >= window_usec(judge))
        judge->window = reading;
    judge->last = reading;
    return activity;
}

/* A socket that sends logs or metrics looks like a UDP listener, and must not end the start. The count of
 * those can be too high, so it is believed only for as long as a start may take. */
static bool has_listener(const Judge *judge, const Look *look, usec_t now) {
    size_t udp_count = look->sockets.lone_udp_count;
    bool is_early =
        now - judge->began_at < START_USEC && !judge->has_unseen_socket && look->traffic.visits == 0;
    bool has_only_clients = look->has_probes ? udp_count > 0 && udp_count <= look->traffic.udp_clients &&
                                                   look->traffic.exchange_at == 0
                                             : look->sockets.are_unnamed && look->sockets.datagram_at == 0;
    return look->sockets.listens && !(is_early && has_only_clients);
}

/* The looks grow rarer as it ages. */
static void await_listener(Judge *judge, usec_t now) {
    if (!is_starting(judge))
        enter(judge, SLEEPER_STARTING, now);
    usec_t age_usec = now - judge->status.since;
    if (age_usec >= START_USEC)
        enter(judge, SLEEPER_NOT_LISTENING, now);
    note_use(judge, now);
    judge->due_at = now + (judge->status.state == SLEEPER_NOT_LISTENING
                               ? WINDOW_MAX_USEC
                               : CLAMP(age_usec / 4, START_LOOK_MIN_USEC, window_usec(judge)));
}

static SleeperState classify(Judge *judge, const Look *look, bool is_working, usec_t now) {
    if (judge->answers_until > now || owes_until(look) > now || (judge->is_held_open && is_working))
        return SLEEPER_ANSWERING;
    if (look->sockets.has_connection)
        return SLEEPER_CONNECTED;
    if (is_working)
        return SLEEPER_BUSY;
    if (look->traffic.awaits_at == 0 || look->traffic.awaits_at + PATIENCE_USEC <= now)
        return SLEEPER_QUIET;
    judge->work = WORK_REPLY;
    return SLEEPER_BUSY;
}

bool judge_may_doze(const Judge *judge, usec_t now) {
    return now >= judge->used_at + judge->idle_usec;
}

/* One look comes a moment before the idle time is over, so that the last one can tell whether it is calm. The
 * longer something then holds up the freeze, the rarer they grow. */
static usec_t next_look_at(const Judge *judge, usec_t now) {
    if (judge->answers_until > now)
        return judge->answers_until;
    usec_t doze_at = judge->used_at + judge->idle_usec, moment = moment_usec(judge);
    if (doze_at <= now)
        return now + CLAMP((now - MAX(doze_at, judge->status.since)) / 4, moment, window_usec(judge));
    return doze_at - now <= moment ? doze_at : MIN(doze_at - moment, now + window_usec(judge));
}

bool judge_look(Judge *judge, const Look *look, usec_t now) {
    bool was_starting = is_starting(judge);
    note_exchange(judge, look->traffic.exchange_at, judge_answer_usec(judge));
    follow_sockets(judge, look, now);
    Activity activity = follow_work(judge, look, now);
    judge->packets = look->traffic.packets;
    if (!has_listener(judge, look, now) && !look->sockets.has_connection) {
        await_listener(judge, now);
        expire_traffic(judge, now);
        return false;
    }

    bool is_working = activity == ACTIVITY_WORKING && !was_starting;
    if (is_working || was_starting)
        note_use(judge, now);
    SleeperState state = classify(judge, look, is_working, now);
    enter(judge, state, now);
    expire_traffic(judge, now);
    judge->due_at = next_look_at(judge, now);
    if (judge->due_at > now)
        judge->due_at = MIN(judge->due_at, traffic_ends_at(judge));
    return state == SLEEPER_QUIET && activity == ACTIVITY_NONE && judge_may_doze(judge, now);
}

bool judge_has_news(const Judge *judge, const Traffic *traffic, const Sockets *sockets) {
    return traffic->exchange_at > judge->used_at || traffic->awaits_at > judge->last.at ||
           (!judge->sees_inet && sockets->datagram_at > judge->last.at - moment_usec(judge));
}

usec_t judge_quiet_usec(const Judge *judge) {
    return judge->is_unseen ? moment_usec(judge) : 0;
}

void judge_disturbed(Judge *judge, usec_t now) {
    if (judge->is_unseen)
        note_use(judge, now);
    judge->due_at = now + moment_usec(judge);
}

void judge_put_off(Judge *judge, usec_t now) {
    judge->due_at = now + window_usec(judge);
}

void judge_slept(Judge *judge, usec_t since) {
    /* A server that an earlier agent left asleep has had no look. */
    if (judge->last.at == 0) {
        judge->used_at = since - judge->idle_usec;
        judge->status.since = judge->status.unused_since = since;
    }
    enter(judge, SLEEPER_ASLEEP, since);
    judge->status.unused_since = judge->status.unused_since ?: since;
    judge_advance(judge, since);
}

void judge_advance(Judge *judge, usec_t now) {
    expire_traffic(judge, now);
    judge->due_at = traffic_ends_at(judge);
}

void judge_woke(Judge *judge, WakeCause cause, const Traffic *traffic, usec_t now) {
    enter(judge, SLEEPER_QUIET, now);
    judge->window.at = 0;
    judge->due_at = now + moment_usec(judge);
    if (cause == WAKE_OTHER)
        note_use(judge, now);
    if (cause == WAKE_REQUEST && (!traffic || traffic->packets == judge->packets)) {
        judge->is_unseen = true;
        judge->has_unseen_socket |= traffic && judge->last.at > 0 && !judge->sockets.listens_on_unix;
        note_exchange(judge, now, judge_answer_usec(judge));
    }
    judge_traffic(judge, traffic ?: &(Traffic){}, now);
}

void judge_suspend(Judge *judge, bool is_suspended, usec_t now) {
    enter(judge, is_suspended ? SLEEPER_SUSPENDED : SLEEPER_QUIET, now);
    note_use(judge, now);
    judge->window.at = 0;
    judge->status.has_traffic &= !is_suspended;
    judge->due_at = is_suspended ? USEC_NEVER : now;
}
