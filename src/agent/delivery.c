/* Runs --notify commands, a few at a time for each user. */
#include "agent/errand.h"
#include "agent/launch.h"
#include "agent/notices.h"
#include "agent/shortage.h"
#include "base/log.h"
#include "host/joblog.h"

#define AT_ONCE_PER_USER 4
#define COMMAND_TIMEOUT_USEC USEC_PER_MINUTE
#define CLOSING_USEC USEC_PER_MINUTE

typedef enum Phase {
    PHASE_TAKEN, /* in the open transaction */
    PHASE_STARTED,
    PHASE_DELAYED, /* it is to be started again */
    PHASE_ENDED,
} Phase;

typedef struct Delivery {
    Agent *agent;
    Notice notice;
    Phase phase;
    usec_t started_at;
    bool warned;
    sd_event_source *timer;
    Link link;
} Delivery;

static Delivery *delivery_new(Agent *agent, const Notice *notice) {
    Delivery *delivery = NEW(Delivery);
    *delivery = (Delivery){agent, *notice};
    list_append(&agent->notices->deliveries, &delivery->link);
    return delivery;
}

static void delivery_free(Delivery *delivery) {
    list_remove(&delivery->agent->notices->deliveries, &delivery->link);
    sd_event_source_disable_unref(delivery->timer);
    free(delivery);
}

void notices_free(Notices *notices) {
    list_foreach (Delivery, delivery, &notices->deliveries, link) {
        delivery_free(delivery);
    }
    job_ids_clear(&notices->late);
    free(notices);
}

static ErrandOnce once_of(const Delivery *delivery) {
    return delivery->notice.type == NOTICE_LATE ? ONCE_LATE : ONCE_READY;
}

static void release(const Delivery *delivery) {
    if (delivery->agent->keeper)
        keeper_link_release(delivery->agent->keeper, errand_once_id(delivery->notice.job, once_of(delivery)));
}

static bool is_closed(Agent *agent) {
    Notices *notices = agent->notices;
    if (agent->leaving == LEAVING_NO)
        return false;
    notices->closing_at = notices->closing_at ?: agent_now() + CLOSING_USEC;
    return agent->leaving == LEAVING_KEEPER || agent_now() > notices->closing_at;
}

static void start(Delivery *delivery);

/* For one that has ended, this only brings the flush that stores it. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Delivery *delivery = userdata;
    if (delivery->phase == PHASE_DELAYED && !is_closed(delivery->agent))
        start(delivery);
    return 0;
}

static void enter(Delivery *delivery, Phase phase, usec_t delay_usec) {
    delivery->phase = phase;
    delivery->timer = sd_event_source_disable_unref(delivery->timer);
    sd_event_add_time_relative(delivery->agent->event, &delivery->timer, CLOCK_MONOTONIC,
                               (uint64_t)delay_usec, 1, on_timer, delivery);
}

/* Why the command has not had its chance, or NULL. A stop before its time is up is the keeper's own. */
static const char *interruption(const Delivery *delivery, const AttemptEnd *end) {
    if (end->ending == ENDING_NO_RESOURCES && is_shortage(end->code))
        return start_failure_text(end->code);
    if (end->ending == ENDING_LOST ||
        (end->stopped && !end->timed_out && agent_now() < delivery->started_at + COMMAND_TIMEOUT_USEC))
        return "the keeper went down";
    return NULL;
}

static void on_done(void *userdata, const AttemptEnd *end) {
    Delivery *delivery = userdata;
    const char *cause = interruption(delivery, end);
    if (cause) {
        if (!delivery->warned)
            log_write(LOG_WARNING, delivery->notice.job, 0, "its --notify command will be tried again: %s",
                      cause);
        delivery->warned = true;
        release(delivery);
        enter(delivery, PHASE_DELAYED, SHORTAGE_RETRY_USEC);
        return;
    }
    if (!attempt_succeeded(end))
        log_write(LOG_WARNING, delivery->notice.job, 0, "its --notify command failed to say that it is %s",
                  notice_names[delivery->notice.type]);
    delivery->agent->notices->stirred = true;
    enter(delivery, PHASE_ENDED, 0);
}

static void add_facts(Spec *spec, NoticeType type) {
    const char *subject = spec->subject ?: spec->when.count > 0 ? SPEC_OWN_SUBJECT : "";
    strv_push_owned(&spec->env, string_format("NIGH_EVENT=%s", notice_names[type]));
    strv_push_owned(&spec->env, string_format("NIGH_SUBJECT=%s", subject));
}

static int spawn(Agent *agent, Delivery *delivery) {
    const Notice *notice = &delivery->notice;
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    int r = launch_load(agent, notice->job, &launch);
    if (r < 0)
        return r;
    /* `nigh set` may have taken the command away while the notice waited. */
    if (!launch.spec.notify)
        return -ENOENT;
    add_facts(&launch.spec, notice->type);
    /* A late job is still writing its log, and one that has gone has none. */
    bool silent = notice->type == NOTICE_LATE ||
                  store_get_job_state(agent->store, notice->job, &(uid_t){0}, &(JobState){0}) < 0;
    return errand_start_script(agent, &launch, launch.spec.notify, silent,
                               (ErrandRequest){.job = notice->job,
                                               .timeout_usec = COMMAND_TIMEOUT_USEC,
                                               .done = on_done,
                                               .userdata = delivery,
                                               .once = once_of(delivery)});
}

static void start(Delivery *delivery) {
    delivery->phase = PHASE_STARTED;
    delivery->started_at = agent_now();
    int r = spawn(delivery->agent, delivery);
    if (r == -ENOENT)
        on_done(delivery, &(AttemptEnd){.ending = ENDING_EXITED});
    else if (r < 0)
        on_done(delivery, &(AttemptEnd){.ending = ENDING_NO_RESOURCES, .code = -r});
}

static void restore(const Notice *notice, void *agent) {
    start(delivery_new(agent, notice));
}

int deliveries_resume(Agent *agent, Error *error) {
    int r = store_visit_deliveries(agent->store, restore, agent);
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

/* The command has appended to the log of an ended job, which may have been dropped meanwhile. */
static void settle_log(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = store_get_job(agent->store, id, &job);
    int64_t bytes = joblog_size(agent->logs_fd, id);
    if (r == -ENOENT)
        job_ids_push(&agent->dropped_logs, id);
    if (r < 0 || bytes == MAX(job.log_bytes, 0))
        return;
    store_resize_log(agent->store, &job, bytes);
    agent_prune(agent, job.uid);
}

static void take_for_user(Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        count += delivery->notice.uid == uid && delivery->phase != PHASE_ENDED;
    }
    for (Notice notice; count < AT_ONCE_PER_USER && store_take_due_notice(agent->store, uid, &notice);
         count++)
        delivery_new(agent, &notice);
}

void deliveries_write(Agent *agent) {
    if (!agent->notices->stirred)
        return;
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        if (delivery->phase != PHASE_ENDED)
            continue;
        store_end_delivery(agent->store, &delivery->notice);
        if (delivery->notice.type == NOTICE_READY)
            settle_log(agent, delivery->notice.job);
    }
    if (is_closed(agent))
        return;
    for (uid_t uid = 0; (uid = store_next_notice_user(agent->store, uid)) != EVERY_USER; uid++)
        take_for_user(agent, uid);
}

void deliveries_committed(Agent *agent, bool success) {
    agent->notices->stirred &= !success;
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        if (delivery->phase == PHASE_TAKEN && success) {
            start(delivery);
        } else if (delivery->phase == PHASE_TAKEN) {
            delivery_free(delivery);
        } else if (delivery->phase == PHASE_ENDED && success) {
            release(delivery);
            delivery_free(delivery);
        }
    }
}

bool deliveries_busy(const Agent *agent) {
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        /* Neither a shortage nor an end that cannot be stored may hold up a shutdown. */
        if (delivery->phase == PHASE_ENDED ? !agent->store_error.message[0]
                                           : delivery->phase != PHASE_DELAYED)
            return true;
    }
    return false;
}
