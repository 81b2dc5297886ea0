#include "scene.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"
#include "format/policy.h"

Core *core;
usec_t now, next_alarm;
static JobId last_id;

Policy shipped_policy(const char *name) {
    CLEANUP(freep) char *path = string_format("policies/%s.conf", name), *text = NULL;
    size_t size = 0;
    Policy policy;
    Error error;
    assert_int_equal(file_read(AT_FDCWD, path, 1 << 20, &text, &size), 0);
    if (policy_parse(path, text, size, &policy, &error) < 0)
        fail_msg("%s", error.message);
    return policy;
}

void scene_open(const char *policy, uint32_t slots) {
    Policy parsed = shipped_policy(policy);
    core_free(core);
    core = core_new(&parsed, slots);
    now = 0;
    next_alarm = USEC_NEVER;
    last_id = 0;
}

int scene_close(void **state) {
    core_free(TAKE(core));
    return 0;
}

void settle(void) {
    next_alarm = core_advance(core, now);
    assert_true(next_alarm > now);
}

void pass_to(double seconds) {
    while (next_alarm <= SECONDS(seconds)) {
        now = next_alarm;
        settle();
    }
    now = SECONDS(seconds);
}

Job *submit_request(JobRequest request) {
    request.id = ++last_id;
    request.uid = request.uid ?: UID;
    request.terms.cpus = request.terms.cpus ?: 1;
    request.terms.submitted_at = now;
    Job *job = core_submit(core, &request, now);
    settle();
    return job;
}

void context(const char *subject, Proximity proximity) {
    core_set_proximity(core, UID, subject, proximity, now);
    settle();
}

void finish(Job *job, Outcome outcome) {
    core_exited(core, job, outcome, now, now);
    settle();
}
