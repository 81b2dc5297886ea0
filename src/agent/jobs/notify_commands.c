/* Runs --notify commands, a few at a time for each user. */
#include "agent/helpers/helper.h"
#include "agent/helpers/launch.h"
#include "agent/jobs/notifications.h"
#include "agent/state/shortage.h"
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

typedef struct NotifyCommand {
    Agent *agent;
    Notification notification;
    Phase phase;
    usec_t started_at;
    bool warned;
    sd_event_source *timer;
    Link link;
} NotifyCommand;

static NotifyCommand *notify_command_new(Agent *agent, const Notification *notification) {
    NotifyCommand *notify_command = NEW(NotifyCommand);
    *notify_command = (NotifyCommand){agent, *notification};
    list_append(&agent->notifications->notify_commands, &notify_command->link);
    return notify_command;
}

static void notify_command_free(NotifyCommand *notify_command) {
    list_remove(&notify_command->agent->notifications->notify_commands, &notify_command->link);
    sd_event_source_disable_unref(notify_command->timer);
    free(notify_command);
}

void notifications_free(Notifications *notifications) {
    list_foreach (NotifyCommand, notify_command, &notifications->notify_commands, link) {
        notify_command_free(notify_command);
    }
    job_ids_clear(&notifications->late);
    free(notifications);
}

static HelperOnce once_of(const NotifyCommand *notify_command) {
    return notify_command->notification.type == NOTIFICATION_LATE ? ONCE_LATE : ONCE_READY;
}

static void release(const NotifyCommand *notify_command) {
    if (notify_command->agent->keeper)
        keeper_link_release(notify_command->agent->keeper,
                            helper_once_id(notify_command->notification.job, once_of(notify_command)));
}

static bool is_closed(Agent *agent) {
    Notifications *notifications = agent->notifications;
    if (agent->leaving == LEAVING_NO)
        return false;
    notifications->closing_at = notifications->closing_at ?: agent_now() + CLOSING_USEC;
    return agent->leaving == LEAVING_KEEPER || agent_now() > notifications->closing_at;
}

static void start(NotifyCommand *notify_command);

/* For one that has ended, this only brings the flush that stores it. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    NotifyCommand *notify_command = userdata;
    if (notify_command->phase == PHASE_DELAYED && !is_closed(notify_command->agent))
        start(notify_command);
    return 0;
}

static void enter(NotifyCommand *notify_command, Phase phase, usec_t delay_usec) {
    notify_command->phase = phase;
    notify_command->timer = sd_event_source_disable_unref(notify_command->timer);
    sd_event_add_time_relative(notify_command->agent->event, &notify_command->timer, CLOCK_MONOTONIC,
                               (uint64_t)delay_usec, 1, on_timer, notify_command);
}

/* Why the command has not had its chance, or NULL. A stop before its time is up is the keeper's own. */
static const char *interruption(const NotifyCommand *notify_command, const AttemptEnd *end) {
    if (end->ending == ENDING_NO_RESOURCES && is_shortage(end->code))
        return start_failure_text(end->code);
    if (end->ending == ENDING_LOST ||
        (end->stopped && !end->timed_out && agent_now() < notify_command->started_at + COMMAND_TIMEOUT_USEC))
        return "the keeper went down";
    return NULL;
}

static void on_done(void *userdata, const AttemptEnd *end) {
    NotifyCommand *notify_command = userdata;
    const char *cause = interruption(notify_command, end);
    if (cause) {
        if (!notify_command->warned)
            log_write(LOG_WARNING, notify_command->notification.job, 0,
                      "its --notify command will be tried again: %s", cause);
        notify_command->warned = true;
        release(notify_command);
        enter(notify_command, PHASE_DELAYED, SHORTAGE_RETRY_USEC);
        return;
    }
    if (!attempt_succeeded(end))
        log_write(LOG_WARNING, notify_command->notification.job, 0,
                  "its --notify command failed to say that it is %s",
                  notification_names[notify_command->notification.type]);
    notify_command->agent->notifications->dirty = true;
    enter(notify_command, PHASE_ENDED, 0);
}

static void add_facts(Spec *spec, NotificationType type) {
    const char *subject = spec->subject ?: spec->when.count > 0 ? SPEC_OWN_SUBJECT : "";
    strv_push_owned(&spec->env, string_format("NIGH_EVENT=%s", notification_names[type]));
    strv_push_owned(&spec->env, string_format("NIGH_SUBJECT=%s", subject));
}

static int spawn(Agent *agent, NotifyCommand *notify_command) {
    const Notification *notification = &notify_command->notification;
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    int r = launch_load(agent, notification->job, &launch);
    if (r < 0)
        return r;
    /* `nigh set` may have taken the command away while the notification waited. */
    if (!launch.spec.notify)
        return -ENOENT;
    add_facts(&launch.spec, notification->type);
    /* A late job is still writing its log, and one that has gone has none. */
    bool silent = notification->type == NOTIFICATION_LATE ||
                  store_get_job_state(agent->store, notification->job, &(uid_t){0}, &(JobState){0}) < 0;
    return helper_start_script(agent, &launch, launch.spec.notify, silent,
                               (HelperRequest){.job = notification->job,
                                               .timeout_usec = COMMAND_TIMEOUT_USEC,
                                               .done = on_done,
                                               .userdata = notify_command,
                                               .once = once_of(notify_command)});
}

static void start(NotifyCommand *notify_command) {
    notify_command->phase = PHASE_STARTED;
    notify_command->started_at = agent_now();
    int r = spawn(notify_command->agent, notify_command);
    if (r == -ENOENT)
        on_done(notify_command, &(AttemptEnd){.ending = ENDING_EXITED});
    else if (r < 0)
        on_done(notify_command, &(AttemptEnd){.ending = ENDING_NO_RESOURCES, .code = -r});
}

static void restore(const Notification *notification, void *agent) {
    start(notify_command_new(agent, notification));
}

int notify_commands_resume(Agent *agent, Error *error) {
    int r = store_visit_notify_commands(agent->store, restore, agent);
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
    list_foreach (NotifyCommand, notify_command, &agent->notifications->notify_commands, link) {
        count += notify_command->notification.uid == uid && notify_command->phase != PHASE_ENDED;
    }
    for (Notification notification;
         count < AT_ONCE_PER_USER && store_take_due_notification(agent->store, uid, &notification); count++)
        notify_command_new(agent, &notification);
}

void notify_commands_write(Agent *agent) {
    if (!agent->notifications->dirty)
        return;
    list_foreach (NotifyCommand, notify_command, &agent->notifications->notify_commands, link) {
        if (notify_command->phase != PHASE_ENDED)
            continue;
        store_end_notify_command(agent->store, &notify_command->notification);
        if (notify_command->notification.type == NOTIFICATION_READY)
            settle_log(agent, notify_command->notification.job);
    }
    if (is_closed(agent))
        return;
    for (uid_t uid = 0; (uid = store_next_notification_user(agent->store, uid)) != EVERY_USER; uid++)
        take_for_user(agent, uid);
}

void notify_commands_committed(Agent *agent, bool success) {
    agent->notifications->dirty &= !success;
    list_foreach (NotifyCommand, notify_command, &agent->notifications->notify_commands, link) {
        if (notify_command->phase == PHASE_TAKEN && success) {
            start(notify_command);
        } else if (notify_command->phase == PHASE_TAKEN) {
            notify_command_free(notify_command);
        } else if (notify_command->phase == PHASE_ENDED && success) {
            release(notify_command);
            notify_command_free(notify_command);
        }
    }
}

bool notify_commands_busy(const Agent *agent) {
    list_foreach (NotifyCommand, notify_command, &agent->notifications->notify_commands, link) {
        /* Neither a shortage nor an end that cannot be stored may hold up a shutdown. */
        if (notify_command->phase == PHASE_ENDED ? !agent->store_error.message[0]
                                                 : notify_command->phase != PHASE_DELAYED)
            return true;
    }
    return false;
}
