#include "agent/exec/pressure.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "agent/controls/reclaim.h"
#include "agent/exec/measure.h"
#include "agent/exec/run.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "core/shortage.h"
#include "format/units.h"
#include "host/cgroupfs.h"

#define INTERVAL_USEC USEC_PER_SEC
/* Some task waited 100 ms in 2 s, which is the shortest window that needs no privilege. */
#define PSI_TRIGGER "some 100000 2000000"

typedef struct Pressure {
    sd_event_source *trigger; /* NULL without PSI */
    Shortage shortage;
    usec_t stalled_at, due_at;
    bool is_acute;    /* the shortage was there at the last look */
    Reclaim *reclaim; /* from a frozen job, which may end or thaw meanwhile */
    JobId job;
    usec_t freeze;
} Pressure;

static int read_memory(const Agent *agent, MemoryReading *ret) {
    char text[256];
    int64_t total_kib = 0, available_kib = 0;
    int r;
    if ((r = cgroupfs_read(AT_FDCWD, "/proc", "meminfo", text, sizeof(text))) < 0 ||
        (r = cgroupfs_parse_number(text, "MemTotal:", &total_kib)) < 0 ||
        (r = cgroupfs_parse_number(text, "MemAvailable:", &available_kib)) < 0)
        return r;
    int64_t usual_reserve = MIN(total_kib * 1024 / 20, INT64_C(1) << 30);
    *ret = (MemoryReading){total_kib * 1024, available_kib * 1024,
                           agent->config.pressure_below_bytes ?: usual_reserve};
    return 0;
}

static int on_stall(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Pressure *pressure = userdata;
    pressure->stalled_at = pressure->due_at = agent_now();
    /* A trigger that the kernel has dropped would fire for ever. */
    if (events & EPOLLERR)
        pressure->trigger = sd_event_source_disable_unref(pressure->trigger);
    return 0;
}

static void open_trigger(Pressure *pressure, sd_event *event) {
    CLEANUP(closep) int fd = open("/proc/pressure/memory", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || write(fd, PSI_TRIGGER, sizeof(PSI_TRIGGER)) < 0 ||
        sd_event_add_io(event, &pressure->trigger, fd, EPOLLPRI, on_stall, pressure) < 0)
        return;
    sd_event_source_set_io_fd_own(pressure->trigger, true);
    take_fd(&fd);
}

void pressure_configure(Agent *agent) {
    Pressure *pressure = agent->pressure;
    pressure->due_at = 0;
    if (!agent->config.pressure || !agent->config.pressure_psi)
        pressure->trigger = sd_event_source_disable_unref(pressure->trigger);
    else if (!pressure->trigger)
        open_trigger(pressure, agent->event);
}

static int pressure_restore(Agent *agent, Error *error) {
    agent->pressure->stalled_at = -SHORTAGE_STALL_USEC;
    pressure_configure(agent);
    return 0;
}

static void pressure_free(Agent *agent) {
    sd_event_source_disable_unref(agent->pressure->trigger);
    reclaim_free(agent->pressure->reclaim);
}

static bool is_asleep(const Job *job) {
    return job->progress.state == JOB_FROZEN && job->progress.why == WHY_ASLEEP;
}

/* In a shortage any frozen job's memory is reclaimed, and otherwise that of users who are past their share.
 * A sleeper has a reclaim of its own. */
static bool is_to_reclaim(const Run *run, bool is_short) {
    const Applied *applied = &run->applied;
    const Core *core = run->agent->core;
    return job_true_state(run->job) == JOB_FROZEN && !is_asleep(run->job) &&
           applied->reclaimed_freeze != applied->freeze_asked_at &&
           (is_short || (frozen_overflows(core) && frozen_past_share(core, run->job->user)));
}

static Run *next_to_reclaim(const Agent *agent, bool is_short) {
    if (!is_short && !frozen_overflows(agent->core))
        return NULL;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (is_to_reclaim(run, is_short))
            return run;
    }
    return NULL;
}

/* NULL once it has ended or thawed. */
static Run *reclaimed_run(const Agent *agent) {
    const Job *job = core_find_job(agent->core, agent->pressure->job);
    Run *run = job && job_true_state(job) == JOB_FROZEN ? job->run : NULL;
    return run && run->applied.freeze_asked_at == agent->pressure->freeze ? run : NULL;
}

static void on_step(void *userdata) {
    Agent *agent = userdata;
    Run *run = reclaimed_run(agent);
    if (run)
        run_measure(run);
    agent->pressure->due_at = 0;
}

/* One job at a time, for as long as there is cause. */
static void reclaim(Agent *agent, usec_t now) {
    Pressure *pressure = agent->pressure;
    Run *run = pressure->reclaim ? reclaimed_run(agent) : NULL;
    if (run && reclaim_is_over(pressure->reclaim))
        run->applied.reclaimed_freeze = pressure->freeze;
    if (run && is_to_reclaim(run, pressure->is_acute))
        return;
    pressure->reclaim = reclaim_free(pressure->reclaim);
    run = next_to_reclaim(agent, pressure->is_acute);
    if (!run)
        return;
    pressure->job = run->job->id;
    pressure->freeze = run->applied.freeze_asked_at;
    pressure->reclaim = reclaim_new(
        agent,
        &(ReclaimTerms){.attempt = run_attempt(run), .hasty = true, .stepped = on_step, .userdata = agent},
        now);
}

static bool is_surplus(const Core *core, const Job *job) {
    return job->progress.state == JOB_FROZEN && job->progress.why == WHY_PROXIMITY &&
           frozen_past_share(core, job->user);
}

static void give_up(Agent *agent, const MemoryReading *reading, usec_t now) {
    CLEANUP(freep) Holding *holdings = NEW_ARRAY(Holding, runs_all(agent)->count);
    size_t count = 0;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        int64_t bytes;
        if (run_cgroup(run) && cgroup_read_held(run->applied.cgroup, &bytes) >= 0)
            holdings[count++] = (Holding){run->job, bytes, is_surplus(agent->core, run->job)};
    }
    Job *job = shortage_choose(holdings, count, reading);
    if (!job)
        return;
    log_job(job->id, "given up, with %s available on the host", format_size(reading->available_bytes).text);
    /* A `nigh run` hands over its streams only once. */
    core_give_up(agent->core, job, !job->run->attached, now);
}

static bool is_giving_up(const Core *core) {
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.stop != STOP_NONE && job->progress.why == WHY_GIVEN_UP)
            return true;
    }
    return false;
}

static void observe(Agent *agent, usec_t now) {
    Pressure *pressure = agent->pressure;
    MemoryReading reading;
    pressure->due_at = now + INTERVAL_USEC;
    pressure->is_acute = false;
    if (read_memory(agent, &reading) < 0) {
        pressure->shortage = (Shortage){};
        return;
    }
    reading.stalled_at = pressure->trigger ? pressure->stalled_at : now;
    reading.reclaiming = reclaims_are_pending(agent, now) || next_to_reclaim(agent, true);
    reading.giving_up = is_giving_up(agent->core);
    /* No job is given up while those who slept when the shortage began still have memory to give. */
    bool spares = reclaims_are_pending(agent, pressure->shortage.since - 1);
    Relief relief = shortage_observe(&pressure->shortage, &reading,
                                     spares ? 0 : agent->config.pressure_patience_usec, now);
    if (relief != RELIEF_NONE && !agent->core->pressed)
        log_info("the host is short of memory, with %s available; no job starts",
                 format_size(reading.available_bytes).text);
    if (relief == RELIEF_NONE && agent->core->pressed)
        log_info("the host is no longer short of memory");
    if (relief == RELIEF_GIVE_UP)
        give_up(agent, &reading, now);
    pressure->is_acute = relief >= RELIEF_RECLAIM;
}

static void pressure_advance(Agent *agent, usec_t now) {
    Pressure *pressure = agent->pressure;
    bool watching =
        agent->config.pressure && (agent->core->jobs.count > 0 || reclaims_are_pending(agent, now));
    if (pressure->trigger)
        sd_event_source_set_enabled(pressure->trigger, watching ? SD_EVENT_ON : SD_EVENT_OFF);
    if (!watching && pressure->shortage.present) {
        pressure->shortage = (Shortage){};
        pressure->due_at = 0;
        pressure->is_acute = false;
    }
    if (watching && now >= pressure->due_at)
        observe(agent, now);
    reclaims_hurry(agent, pressure->is_acute);
    reclaim(agent, now);
    core_set_pressed(agent->core, pressure->shortage.present, now);
}

static bool has_waking_job(const Core *core) {
    list_foreach (Job, job, &core->started, started) {
        if (!is_asleep(job))
            return true;
    }
    return false;
}

/* Never, for an agent that has only sleepers. */
static usec_t pressure_next(Agent *agent, usec_t now) {
    const Pressure *pressure = agent->pressure;
    if (!pressure->reclaim && next_to_reclaim(agent, false))
        return now;
    bool polls = agent->config.pressure && !pressure->trigger && has_waking_job(agent->core);
    return polls || pressure->shortage.present ? pressure->due_at : USEC_NEVER;
}

json_t *pressure_describe(const Agent *agent) {
    MemoryReading reading;
    if (!agent->config.pressure || read_memory(agent, &reading) < 0)
        return json_null();
    return json_pack("{s:b, s:b, s:I, s:I}", "short", agent->core->pressed, "psi",
                     agent->pressure->trigger != NULL, "available_bytes", (json_int_t)reading.available_bytes,
                     "below_bytes", (json_int_t)reading.reserve_bytes);
}

const Module pressure_module = {
    .state = {offsetof(Agent, pressure), sizeof(Pressure)},
    .restore = pressure_restore,
    .free = pressure_free,
    .advance = pressure_advance,
    .settle = pressure_next,
};
