#include "timeline.h"

#include "base/memory.h"

#define PARTS_MAX 8

static Job *arrive(const Part *part, JobId id, usec_t unit_usec) {
    JobTerms terms = {
        .submitted_at = now, .estimate_usec = part->estimated ? part->service * unit_usec : 0, .cpus = 1};
    const char kind[] = {part->name, '\0'};
    Job *job = core_submit(core, &(JobRequest){.id = id, .uid = UID, .kind = kind, .terms = terms}, now);
    if (part->demand.cpus > 0)
        core_measure(core, job, part->demand, now);
    return job;
}

/* Dispatches only on events and alarms, so a missing alarm shows in the timeline. */
Timeline timeline_play(const Part *parts, double unit_seconds) {
    Timeline timeline = {};
    Job *jobs[PARTS_MAX] = {};
    int ran[PARTS_MAX] = {};
    usec_t unit_usec = SECONDS(unit_seconds);
    size_t count = 0;
    while (parts[count].name)
        count++;
    assert_in_range(count, 1, PARTS_MAX);

    for (size_t t = 0, ended = 0; ended < count; t++) {
        assert_true(t < sizeof(timeline.text) - 1);
        timeline.text[t] = '.';
        bool due = next_alarm <= now;
        for (size_t i = 0; i < count; i++) {
            if (parts[i].arrival == (int)t) {
                jobs[i] = arrive(&parts[i], i + 1, unit_usec);
                due = true;
            }
        }
        if (due || core->slots_held == 0)
            settle();

        size_t i = 0;
        while (i < count && !(jobs[i] && jobs[i]->progress.state == JOB_RUNNING))
            i++;
        usec_t until = now + unit_usec;
        while (next_alarm < until) {
            now = next_alarm;
            settle();
        }
        now = until;
        if (i == count)
            continue;
        timeline.text[t] = parts[i].name;
        if (ran[i]++ == 0)
            timeline.mean_response += ((double)t - parts[i].arrival) / (double)count;
        if (ran[i] == parts[i].service) {
            core_exited(core, jobs[i], OUTCOME_SUCCESS, now, now);
            timeline.mean_turnaround += ((double)t + 1 - parts[i].arrival) / (double)count;
            ended++;
        }
    }
    return timeline;
}
