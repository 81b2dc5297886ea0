#include "agent/commands/notify_commands.h"

#include "agent/exec/resources.h"
#include "agent/fleet/link.h"
#include "agent/helpers/helper.h"
#include "agent/helpers/launch.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "format/notify_on.h"
#include "host/joblog.h"
#include "store/notifications.h"

#define AT_ONCE_PER_USER 4
#define COMMAND_TIMEOUT_USEC USEC_PER_MINUTE
#define CLOSING_USEC USEC_PER_MINUTE

const char *const notification_names[] = {
    [NOTIFICATION_LATE] = "late", [NOTIFICATION_READY] = "ready", [NOTIFICATION_END] = "end"};

typedef struct NotifyCommands {
    List taken;        /* those that have had their turn, until their end is stored */
    bool dirty;        /* a due notification may be able to go */
    usec_t closing_at; /* in a shutdown, when the last may start */
} NotifyCommands;

void notify_commands_wake(Agent *agent) {
    agent->notify_commands->dirty = true;
}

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

static NotifyCommand *command_new(Agent *agent, const Notification *notification) {
    NotifyCommand *command = NEW(NotifyCommand);
    *command = (NotifyCommand){agent, *notification};
    list_append(&agent->notify_commands->taken, &command->link);
    return command;
}

static void command_free(NotifyCommand *command) {
    list_remove(&command->agent->notify_commands->taken, &command->link);
    sd_event_source_disable_unref(command->timer);
    free(command);
}

static void notify_commands_free(Agent *agent) {
    list_foreach (NotifyCommand, command, &agent->notify_commands->taken, link) {
        command_free(command);
    }
}

static HelperOnce once_of(const NotifyCommand *command) {
    static const HelperOnce by_type[] = {
        [NOTIFICATION_LATE] = ONCE_LATE, [NOTIFICATION_READY] = ONCE_READY, [NOTIFICATION_END] = ONCE_END};
    return by_type[command->notification.type];
}

static void release(const NotifyCommand *command) {
    if (command->agent->keeper)
        keeper_link_release(command->agent->keeper,
                            helper_once_id(command->notification.job, once_of(command)));
}

static bool is_closed(Agent *agent, usec_t now) {
    NotifyCommands *all = agent->notify_commands;
    if (agent->leaving == LEAVING_NO)
        return false;
    all->closing_at = all->closing_at ?: now + CLOSING_USEC;
    return agent->leaving == LEAVING_KEEPER || now > all->closing_at;
}

static void start(NotifyCommand *command);

/* For one that has ended, this only brings the flush that stores it. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    NotifyCommand *command = userdata;
    if (command->phase == PHASE_DELAYED && !is_closed(command->agent, agent_now()))
        start(command);
    return 0;
}

static void enter(NotifyCommand *command, Phase phase, usec_t delay_usec) {
    command->phase = phase;
    command->timer = sd_event_source_disable_unref(command->timer);
    sd_event_add_time_relative(command->agent->event, &command->timer, CLOCK_MONOTONIC, (uint64_t)delay_usec,
                               1, on_timer, command);
}

/* Why the command has not had its chance, or NULL. A stop before its time is up is the keeper's own. */
static const char *interruption(const NotifyCommand *command, const AttemptEnd *end) {
    if (end->ending == ENDING_NO_RESOURCES && is_shortage(end->code))
        return start_failure_text(end->code);
    if (end->ending == ENDING_LOST ||
        (end->stopped && !end->timed_out && agent_now() < command->started_at + COMMAND_TIMEOUT_USEC))
        return "the keeper went down";
    return NULL;
}

static void on_done(void *userdata, const AttemptEnd *end) {
    NotifyCommand *command = userdata;
    const char *cause = interruption(command, end);
    if (cause) {
        if (!command->warned)
            log_write(LOG_WARNING, command->notification.job, 0,
                      "its --notify command will be tried again: %s", cause);
        command->warned = true;
        release(command);
        enter(command, PHASE_DELAYED, SHORTAGE_RETRY_USEC);
        return;
    }
    if (!attempt_succeeded(end))
        log_write(LOG_WARNING, command->notification.job, 0, "its --notify command failed to announce `%s`",
                  notification_names[command->notification.type]);
    command->agent->notify_commands->dirty = true;
    enter(command, PHASE_ENDED, 0);
}

const char *notify_command_event(const Spec *spec, NotificationType type, JobState state) {
    static const NotifyOn by_type[] = {[NOTIFICATION_LATE] = NOTIFY_ON_LATE,
                                       [NOTIFICATION_READY] = NOTIFY_ON_READY,
                                       [NOTIFICATION_END] = NOTIFY_ON_END};
    unsigned events = spec->notify ? notify_on_events(spec->notify_on) : 0;
    if (type == NOTIFICATION_END && events & NOTIFY_ON_FAILED && (state == JOB_FAILED || state == JOB_LOST))
        return "failed";
    return events & by_type[type] ? notification_names[type] : NULL;
}

void command_add_host(const Agent *agent, JobId id, Spec *spec) {
    const Membership *membership = fleet_membership(agent);
    if (membership)
        strv_push_owned(&spec->env, string_format("NIGH_HOST=%s", membership->host));
    if (id_is_fleets(id))
        strv_push_owned(&spec->env, string_format("NIGH_SOCKET=%s", agent->config.socket));
}

static void add_facts(Spec *spec, const char *event) {
    const char *subject = spec->subject ?: spec->when.count > 0 ? SPEC_OWN_SUBJECT : "";
    strv_push_owned(&spec->env, string_format("NIGH_EVENT=%s", event));
    strv_push_owned(&spec->env, string_format("NIGH_SUBJECT=%s", subject));
}

static int spawn(Agent *agent, NotifyCommand *command) {
    const Notification *notification = &command->notification;
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = launch_load(agent, notification->job, &launch);
    if (r < 0 || (r = store_get_job_or_orphan(agent->store, notification->job, &job)) < 0)
        return r;
    /* `nigh set` may have taken the command away while the notification waited. */
    const char *event = notify_command_event(&launch.spec, notification->type, job.progress.state);
    if (!event)
        return -ENOENT;
    resources_add_variables(agent, NULL, &launch.spec.env);
    add_facts(&launch.spec, event);
    command_add_host(agent, job.id, &launch.spec);
    if (notification->type != NOTIFICATION_LATE)
        helper_add_outcome(&launch, &job);
    /* A late job is still writing its log, and one that has gone has none. */
    bool silent = notification->type == NOTIFICATION_LATE ||
                  store_get_job_state(agent->store, notification->job, &(uid_t){0}, &(JobState){0}) < 0;
    return helper_start_script(agent, &launch, launch.spec.notify, silent,
                               (HelperRequest){.job = notification->job,
                                               .timeout_usec = COMMAND_TIMEOUT_USEC,
                                               .done = on_done,
                                               .userdata = command,
                                               .once = once_of(command)});
}

static void start(NotifyCommand *command) {
    command->phase = PHASE_STARTED;
    command->started_at = agent_now();
    int r = spawn(command->agent, command);
    if (r == -ENOENT)
        on_done(command, &(AttemptEnd){.ending = ENDING_EXITED});
    else if (r < 0)
        on_done(command, &(AttemptEnd){.ending = ENDING_NO_RESOURCES, .code = -r});
}

static void restore(const Notification *notification, void *agent) {
    start(command_new(agent, notification));
}

static int notify_commands_restore(Agent *agent, Error *error) {
    notify_commands_wake(agent);
    int r = store_visit_notify_commands(agent->store, restore, agent);
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

/* The command has appended to the log of an ended job, which may have been dropped meanwhile. */
static void settle_log(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = store_get_job(agent->store, id, &job);
    int64_t bytes = joblog_size(agent->logs_fd, id);
    if (r == -ENOENT)
        history_drop_files(agent, id);
    if (r < 0 || bytes == MAX(job.log_bytes, 0))
        return;
    store_resize_log(agent->store, &job, bytes);
    history_prune(agent, job.uid);
}

static void take_for_user(Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (NotifyCommand, command, &agent->notify_commands->taken, link) {
        count += command->notification.uid == uid && command->phase != PHASE_ENDED;
    }
    for (Notification notification;
         count < AT_ONCE_PER_USER && store_take_due_notification(agent->store, uid, &notification); count++)
        command_new(agent, &notification);
}

/* Stores the ends of commands, and takes as many due notifications as may run. */
static void notify_commands_write(Agent *agent, usec_t now) {
    if (!agent->notify_commands->dirty)
        return;
    list_foreach (NotifyCommand, command, &agent->notify_commands->taken, link) {
        if (command->phase != PHASE_ENDED)
            continue;
        store_end_notify_command(agent->store, &command->notification);
        if (command->notification.type != NOTIFICATION_LATE)
            settle_log(agent, command->notification.job);
    }
    if (is_closed(agent, now))
        return;
    for (uid_t uid = 0; (uid = store_next_notification_user(agent->store, uid)) != EVERY_USER; uid++)
        take_for_user(agent, uid);
}

static void notify_commands_committed(Agent *agent, const Commit *commit, usec_t now) {
    bool success = commit->succeeded;
    agent->notify_commands->dirty &= !success;
    list_foreach (NotifyCommand, command, &agent->notify_commands->taken, link) {
        if (command->phase == PHASE_TAKEN && success) {
            start(command);
        } else if (command->phase == PHASE_TAKEN) {
            command_free(command);
        } else if (command->phase == PHASE_ENDED && success) {
            release(command);
            command_free(command);
        }
    }
}

bool notify_commands_busy(const Agent *agent) {
    list_foreach (NotifyCommand, command, &agent->notify_commands->taken, link) {
        /* Neither a shortage nor an end that cannot be stored may hold up a shutdown. */
        if (command->phase == PHASE_ENDED ? !transaction_failure(agent) : command->phase != PHASE_DELAYED)
            return true;
    }
    return false;
}

const Module notify_commands_module = {
    .state = {offsetof(Agent, notify_commands), sizeof(NotifyCommands)},
    .restore = notify_commands_restore,
    .free = notify_commands_free,
    .write = notify_commands_write,
    .committed = notify_commands_committed,
};
