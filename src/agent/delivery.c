/* Runs --notify commands, a few at a time for each user. */
#include "agent/errand.h"
#include "agent/launch.h"
#include "agent/notices.h"
#include "base/log.h"
#include "host/joblog.h"

#define AT_ONCE_PER_USER 4
#define COMMAND_TIMEOUT_USEC USEC_PER_MINUTE

typedef enum Phase {
    PHASE_TAKEN, /* from the store, in the open transaction */
    PHASE_COMMITTED,
    PHASE_STARTED,
} Phase;

typedef struct Delivery {
    Agent *agent;
    Notice notice;
    Phase phase;
    Link link;
} Delivery;

static void delivery_free(Delivery *delivery) {
    Notices *notices = delivery->agent->notices;
    list_remove(&notices->deliveries, &delivery->link);
    notices->stirred = true;
    free(delivery);
}

void notices_free(Notices *notices) {
    list_foreach (Delivery, delivery, &notices->deliveries, link) {
        delivery_free(delivery);
    }
    job_ids_clear(&notices->late);
    free(notices);
}

static void take_for_user(Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        count += delivery->notice.uid == uid;
    }
    for (Notice notice; count < AT_ONCE_PER_USER && store_take_due_notice(agent->store, uid, &notice);
         count++) {
        Delivery *delivery = NEW(Delivery);
        *delivery = (Delivery){agent, notice};
        list_append(&agent->notices->deliveries, &delivery->link);
    }
}

void deliveries_take(Agent *agent) {
    if (!agent->notices->stirred || agent->leaving != LEAVING_NO)
        return;
    agent->notices->stirred = false;
    for (uid_t uid = 0; (uid = store_next_notice_user(agent->store, uid)) != EVERY_USER; uid++)
        take_for_user(agent, uid);
}

/* The command has appended to the log of an ended job, which may have been dropped meanwhile. */
static void settle_log(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = store_get_job(agent->store, id, &job);
    int64_t bytes = joblog_size(agent->logs_fd, id);
    if (r == -ENOENT)
        joblog_remove(agent->logs_fd, id);
    if (r < 0 || bytes == MAX(job.log_bytes, 0))
        return;
    store_resize_log(agent->store, &job, bytes);
    agent_prune(agent, job.uid);
}

static void on_done(void *userdata, const AttemptEnd *end) {
    Delivery *delivery = userdata;
    if (delivery->notice.type == NOTICE_READY)
        settle_log(delivery->agent, delivery->notice.job);
    if (end->ending != ENDING_EXITED || end->code != 0)
        log_write(LOG_WARNING, delivery->notice.job, 0, "its --notify command failed to say that it is %s",
                  notice_names[delivery->notice.type]);
    delivery_free(delivery);
}

static void add_facts(Spec *spec, NoticeType type) {
    const char *subject = spec->subject ?: spec->when.count > 0 ? SPEC_OWN_SUBJECT : "";
    strv_push_owned(&spec->env, string_format("NIGH_EVENT=%s", notice_names[type]));
    strv_push_owned(&spec->env, string_format("NIGH_SUBJECT=%s", subject));
}

static int start(Agent *agent, Delivery *delivery) {
    const Notice *notice = &delivery->notice;
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    int r = launch_load(agent, notice->job, &launch);
    if (r < 0)
        return r;
    /* `nigh set` may have taken the command away while the notice waited. */
    if (!launch.spec.notify)
        return -ENOENT;
    add_facts(&launch.spec, notice->type);
    /* A late job is still writing its log. */
    return errand_start_script(
        agent, &launch, launch.spec.notify, notice->type == NOTICE_LATE,
        (ErrandRequest){
            .job = notice->job, .timeout_usec = COMMAND_TIMEOUT_USEC, .done = on_done, .userdata = delivery});
}

/* While the user has too many errands it stays, and the end of one brings another flush. */
static void try_to_start(Agent *agent, Delivery *delivery) {
    int r = start(agent, delivery);
    delivery->phase = r < 0 ? PHASE_COMMITTED : PHASE_STARTED;
    if (r >= 0 || r == -EDQUOT)
        return;
    if (r != -ENOENT)
        log_write(LOG_WARNING, delivery->notice.job, 0, "cannot run its --notify command: %s", strerror(-r));
    delivery_free(delivery);
}

void deliveries_start(Agent *agent, bool committed) {
    list_foreach (Delivery, delivery, &agent->notices->deliveries, link) {
        if (committed && delivery->phase != PHASE_STARTED)
            try_to_start(agent, delivery);
        else if (delivery->phase == PHASE_TAKEN)
            delivery_free(delivery);
    }
}
