/* What hosts say of their attempts. */
#include "base/log.h"
#include "fleet/leader/internal.h"
#include "format/sealed_reports.h"
#include "format/why.h"

#define REFUSALS_NAMED_MAX 3

static void keep(json_t **place, json_t *report) {
    json_decref(*place);
    *place = json_incref(report);
}

/* Hosts that say the same are named once. */
static char *describe_refusals(json_t *refusals) {
    CLEANUP(strv_clear) Strv parts = {};
    json_auto_t *said = must(json_object());
    const char *host;
    json_t *value;
    json_object_foreach (refusals, host, value) {
        const char *words = json_string_value(value) ?: "";
        if (parts.count < REFUSALS_NAMED_MAX && !json_object_get(said, words))
            strv_push_owned(&parts, string_format("%s: %s", host, words));
        json_object_set_new(said, words, json_true());
    }
    CLEANUP(freep) char *list = strv_join(&parts, "; ");
    return string_format("every host that could run it refused it (%s)", list);
}

void entry_judge_refusals(Leader *leader, Entry *entry, usec_t now) {
    const Job *job = entry->job;
    if (entry->refusals && job->progress.state == JOB_QUEUED &&
        dispatcher_misfit(leader->dispatcher, job) == MISFIT_REFUSED)
        entry_fail(leader, entry, describe_refusals(entry->refusals), now);
}

static void take_hand_back(Leader *leader, Entry *entry, Binding binding, const json_t *report, usec_t now) {
    bool for_good = json_is_true(json_object_get(report, "for_good"));
    if (!dispatcher_handed_back(leader->dispatcher, binding, for_good, now))
        return;
    keep(&entry->report, NULL);
    const char *words = json_text(report, "reason") ?: "it gave no reason";
    if (json_is_true(json_object_get(report, "is_final"))) {
        entry_fail(leader, entry, string_format("host %s refused it: %s", entry->member->name, words), now);
        return;
    }
    if (!for_good) {
        free(entry->hand_back);
        entry->hand_back = string_format("Host %s last handed it back: %s.", entry->member->name, words);
        return;
    }
    entry->refusals = entry->refusals ?: must(json_object());
    json_object_set_new(entry->refusals, entry->member->name, json_string(words));
    entry_judge_refusals(leader, entry, now);
}

static void take_end(Leader *leader, Entry *entry, Binding binding, json_t *report, usec_t now) {
    static const char *const outcomes[] = {[OUTCOME_SUCCESS] = "success",
                                           [OUTCOME_FAILURE] = "failure",
                                           [OUTCOME_STOPPED] = "stopped",
                                           [OUTCOME_LOST] = "lost",
                                           NULL};
    int outcome = name_index(outcomes, json_text(report, "outcome") ?: "");
    int why = name_index(why_names, json_text(report, "why") ?: "");
    /* These follow the job's own terms here, as they would on one host. */
    if (outcome == OUTCOME_FAILURE && (why == WHY_TIMEOUT || why == WHY_GIVEN_UP || why == WHY_NO_ROOM))
        outcome = OUTCOME_STOPPED;
    if (outcome == OUTCOME_STOPPED && why >= 0)
        dispatcher_stopping(leader->dispatcher, binding, (Why)why, now);
    dispatcher_ended(leader->dispatcher, binding, outcome >= 0 ? (Outcome)outcome : OUTCOME_LOST,
                     json_clamped(report, "run_usec", TIME_MAX_USEC), now);
    keep(&entry->report, NULL);
    keep(&entry->result, report);
    free(TAKE(entry->hand_back));
    extensions_foreach (extension, attempt_ended)
        extension->attempt_ended(leader, entry->job, report, now);
}

void entry_lose(Leader *leader, Entry *entry, const char *cause, usec_t now) {
    json_auto_t *report =
        must(json_pack("{s:s, s:s, s:o}", "outcome", "lost", "why", why_names[WHY_EXITED], "reason",
                       json_sprintf("its host %s %s", entry->member->name, cause)));
    take_end(leader, entry, (Binding){entry->job->id, fleet_job_binding(entry->job).number}, report, now);
}

static void take_report(Leader *leader, const Member *member, json_t *report, usec_t now) {
    Binding binding = {(JobId)json_clamped(report, "job", JOB_ID_MAX),
                       (uint32_t)json_clamped(report, "n", UINT32_MAX)};
    const Job *job = core_find_job(leader->core, binding.job);
    if (!job || !member->host || fleet_job_host(job) != member->host ||
        fleet_job_binding(job).number != binding.number)
        return;
    Entry *entry = job_entry(job);
    const char *is = json_text(report, "is") ?: "";
    entry_touch(leader, entry);
    if (streq(is, "ended")) {
        take_end(leader, entry, binding, report, now);
    } else if (streq(is, "handed-back")) {
        take_hand_back(leader, entry, binding, report, now);
    } else if (streq(is, "running") || streq(is, "frozen")) {
        dispatcher_running(leader->dispatcher, binding, json_is_true(json_object_get(report, "has_slots")),
                           now);
        keep(&entry->report, report);
    }
}

static void take_sealed(Leader *leader, const Member *member, const json_t *sealed, usec_t now) {
    json_auto_t *items = reports_open(&leader->session->membership.key, member->name, sealed);
    if (!items)
        log_warning("reports in the fleet's inbox are ignored: the host that they name did not seal them");
    for (size_t i = 0; i < json_array_size(items); i++)
        take_report(leader, member, json_array_get(items, i), now);
}

bool reports_take(Leader *leader, Message *message, usec_t now) {
    const Member *member = member_obtain(leader, message->host);
    const json_t *lists = json_object_get(message->body, "sealed");
    for (size_t i = 0; i < json_array_size(lists); i++)
        take_sealed(leader, member, json_array_get(lists, i), now);
    member_set_local_use(leader, member, json_object_get(message->body, "local"));
    return true;
}
