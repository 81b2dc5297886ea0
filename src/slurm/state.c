#include "slurm/state.h"

#include "format/units.h"
#include "slurm/flags.h"
#include "slurm/reply.h"

/* Past STATE_COUNT are those that clients may still ask for. */
static const char *const names[][2] = {
    {"PENDING", "PD"},      {"RUNNING", "R"},         {"SUSPENDED", "S"},      {"COMPLETING", "CG"},
    {"COMPLETED", "CD"},    {"CANCELLED", "CA"},      {"FAILED", "F"},         {"TIMEOUT", "TO"},
    {"NODE_FAIL", "NF"},    {"OUT_OF_MEMORY", "OOM"}, {"BOOT_FAIL", "BF"},     {"CONFIGURING", "CF"},
    {"DEADLINE", "DL"},     {"PREEMPTED", "PR"},      {"REQUEUED", "RQ"},      {"REQUEUE_FED", "RF"},
    {"REQUEUE_HOLD", "RH"}, {"RESIZING", "RS"},       {"RESV_DEL_HOLD", "RD"}, {"REVOKED", "RV"},
    {"SIGNALING", "SI"},    {"SPECIAL_EXIT", "SE"},   {"STAGE_OUT", "SO"},     {"STOPPED", "ST"},
};

const char *state_name(SlurmState state) {
    return names[state][0];
}

const char *state_code(SlurmState state) {
    return names[state][1];
}

int states_parse(const char *list, unsigned *ret, Error *error) {
    CLEANUP(strv_clear) Strv words = list_split(list);
    unsigned states = 0;
    for (size_t i = 0; i < words.count; i++) {
        unsigned found = strcasecmp(words.items[i], "all") == 0 ? STATES_ALL : 0;
        for (size_t state = 0; state < COUNT_OF(names); state++)
            if (strcasecmp(words.items[i], names[state][0]) == 0 ||
                strcasecmp(words.items[i], names[state][1]) == 0)
                found = 1U << state;
        if (found == 0)
            return error_set(error, EINVAL, "Invalid job state specified: %s",
                             format_excerpt(words.items[i]).text);
        states |= found;
    }
    *ret = states & STATES_ALL;
    return 0;
}

static bool reason_begins(const json_t *record, const char *start) {
    return strncmp(text_at(record, "reason") ?: "", start, strlen(start)) == 0;
}

SlurmState state_of(const json_t *record) {
    const char *state = text_at(record, "state") ?: "";
    if (reason_begins(record, "stopping: "))
        return STATE_COMPLETING;
    if (reason_begins(record, "timed out"))
        return STATE_TIMEOUT;
    if (reason_begins(record, "out of memory"))
        return STATE_OUT_OF_MEMORY;
    return streq(state, "queued")      ? STATE_PENDING
           : streq(state, "running")   ? STATE_RUNNING
           : streq(state, "frozen")    ? STATE_SUSPENDED
           : streq(state, "done")      ? STATE_COMPLETED
           : streq(state, "cancelled") ? STATE_CANCELLED
           : streq(state, "failed")    ? STATE_FAILED
                                       : STATE_NODE_FAIL;
}

static const char *pending_reason(const json_t *record) {
    static const char *const marks[][2] = {
        {"earlier job", "Dependency"},
        {"dependency", "Dependency"},
        {"array", "JobArrayTaskLimit"},
        {"its user", "AssocGrpCpuLimit"},
        {"its account", "AssocMaxJobsLimit"},
        {"draining", "ReqNodeNotAvail"},
        {"unreachable", "ReqNodeNotAvail"},
        {"resume", "JobHeldUser"},
        {"starting", "None"},
    };
    const char *reason = text_at(record, "reason") ?: text_at(record, "waits_for") ?: "";
    if (flag_at(record, "paused"))
        return "JobHeldUser";
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(reason, marks[i][0]))
            return marks[i][1];
    return streq(reason, "time") || moment_at(record, "begin_at") > time(NULL) ||
                   moment_at(record, "retry_at") > time(NULL)
               ? "BeginTime"
               : "Resources";
}

const char *state_reason(const json_t *record, SlurmState state) {
    if (state == STATE_PENDING)
        return pending_reason(record);
    if (state == STATE_FAILED)
        return number_at(record, "signal") > 0 ? "JobLaunchFailure" : "NonZeroExitCode";
    if (state == STATE_CANCELLED && reason_begins(record, "it comes after"))
        return "DependencyNeverSatisfied";
    return state == STATE_TIMEOUT ? "TimeLimit" : state == STATE_OUT_OF_MEMORY ? "OutOfMemory" : "None";
}
