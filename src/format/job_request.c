#include "format/job_request.h"

#include "format/resource.h"
#include "format/start_time.h"

JobRequest request_of_spec(JobId id, uint32_t uid, const Spec *spec, const char *kind, usec_t submitted_at) {
    RetryDelay delay = RETRY_DELAY_DEFAULT;
    if (spec->retry_delay)
        parse_retry_delay(spec->retry_delay, &delay, &(Error){});
    return (JobRequest){
        .id = id,
        .uid = uid,
        .kind = kind,
        .terms.pinned = spec->pool,
        .subject = spec->subject,
        .account = spec->account,
        .array = (JobId)spec->array_id,
        .resources = resource_wants_read(&spec->resources),
        .own_window = spec->when.count > 0,
        .terms.estimate_usec = spec->estimate_usec,
        .terms.expect_usec = spec->expect_usec,
        .terms.class = spec->class,
        .terms.memory_bytes = spec->memory_bytes,
        .terms.bandwidth = spec->bandwidth,
        .terms.sla = (uint8_t)spec->sla,
        .terms.submitted_at = submitted_at,
        .terms.timeout_usec = spec->timeout_usec,
        .terms.begin_at = spec->begin_at,
        .terms.retry_first_usec = delay.first_usec,
        .terms.retry_longest_usec = delay.longest_usec,
        .terms.priority = (int16_t)spec->priority,
        .terms.cpus = (uint16_t)spec->cpus,
        .terms.retries = (uint16_t)spec->retries,
        .terms.preempt = spec->preempt,
        .terms.must_finish = spec->must_finish,
        .terms.cleans_up = spec->cleanup,
        .terms.service = spec->service,
    };
}
