#include "agent/remote/tally.h"

#include "agent/fleet/job.h"

static int change_compare(const void *a, const void *b) {
    return COMPARE(((const JobChange *)a)->id, ((const JobChange *)b)->id);
}

void job_changes_clear(JobChanges *changes) {
    free(changes->items);
    *changes = (JobChanges){};
}

JobChanges job_changes_read(const json_t *by_state) {
    JobChanges changes = {};
    for (size_t state = 0; state < JOB_STATE_COUNT; state++) {
        const json_t *ids = json_object_get(by_state, job_state_names[state]);
        for (size_t i = 0; i < json_array_size(ids); i++) {
            GROW(changes.items, changes.count);
            changes.items[changes.count++] =
                (JobChange){(JobId)json_integer_value(json_array_get(ids, i)), (JobState)state};
        }
    }
    if (changes.count > 1)
        qsort(changes.items, changes.count, sizeof(JobChange), change_compare);
    return changes;
}

void tally_clear(WaitTally *tally) {
    job_changes_clear(&tally->jobs);
    json_decref(tally->share.failures);
    json_decref(tally->share.first);
}

static void name_end(WaitTally *tally, JobChange end) {
    if (tally->first.id == 0)
        tally->first = end;
    if (end.state != JOB_DONE && tally->failure_count < WAIT_FAILURES_SHOWN)
        tally->failures[tally->failure_count++] = end;
}

void tally_add_answer(WaitTally *tally, const json_t *answer) {
    WaitShare *share = &tally->share;
    job_changes_clear(&tally->jobs);
    tally->jobs = job_changes_read(json_object_get(answer, "jobs"));
    share->count += fleet_row_number(answer, "count", INT32_MAX) - share->remaining;
    share->unsuccessful += fleet_row_number(answer, "unsuccessful", INT32_MAX);
    share->remaining = share->running = 0;
    for (size_t i = 0; i < tally->jobs.count; i++) {
        JobChange job = tally->jobs.items[i];
        share->running += job.state == JOB_RUNNING;
        if (state_is_ended(job.state))
            name_end(tally, job);
        else
            share->remaining++;
    }
}

static void change(WaitTally *tally, JobChange *job, const JobChange *news) {
    WaitShare *share = &tally->share;
    if (!job || !news || state_is_ended(job->state))
        return;
    share->running += (news->state == JOB_RUNNING) - (job->state == JOB_RUNNING);
    job->state = news->state;
    if (!state_is_ended(job->state))
        return;
    share->remaining--;
    share->unsuccessful += job->state != JOB_DONE;
    name_end(tally, *job);
}

static JobChange *find(const JobChanges *changes, const JobChange *key) {
    return bsearch(key, changes->items, changes->count, sizeof(JobChange), change_compare);
}

void tally_take_news(WaitTally *tally, const JobChanges *news) {
    JobChanges *jobs = &tally->jobs;
    if (news->count < jobs->count)
        for (size_t i = 0; i < news->count; i++)
            change(tally, find(jobs, &news->items[i]), &news->items[i]);
    else
        for (size_t i = 0; i < jobs->count; i++)
            change(tally, &jobs->items[i], find(news, &jobs->items[i]));
}

json_t *tally_unfinished_ids(const WaitTally *tally) {
    json_t *ids = json_array();
    for (size_t i = 0; i < tally->jobs.count; i++)
        if (!state_is_ended(tally->jobs.items[i].state))
            json_array_append_new(ids, json_integer((json_int_t)tally->jobs.items[i].id));
    return ids;
}
