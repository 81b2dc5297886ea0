#include "agent/views/why_service.h"

#include "agent/services/report.h"
#include "core/service.h"
#include "format/sentences.h"
#include "format/units.h"

static void explain_sleep(const Service *service, json_t *details, json_t *changes) {
    const SleeperStatus *status = sleeper_status(service->sleeper);
    if (service_kept_awake_by(service->job))
        say_format(details, "It stays awake for as long as that lasts.");
    else
        say(details, sleeper_explain(service->sleeper, agent_now()));
    if (status->state == SLEEPER_ASLEEP)
        say_format(changes, "A request wakes it.");
    else if (status->state == SLEEPER_NOT_LISTENING)
        say_format(changes,
                   "`nigh logs %s` shows its output. What serves nobody is better run with `nigh submit`.",
                   service->name);
    else if (status->state == SLEEPER_ANSWERING && !service->health &&
             sleeper_can_tell_checks(service->sleeper))
        say_format(
            changes,
            "If those requests are health checks, `nigh set %s --health CHECK` lets it sleep between them.",
            service->name);
}

static void explain_backoff(const Service *service, json_t *details, json_t *changes) {
    usec_t left_usec = service->backoff.until - agent_now();
    if (left_usec > 0)
        say_format(details, "It starts again in %s. The delay doubles with each failure, up to %s.",
                   format_duration(left_usec).text, format_duration(BACKOFF_LONGEST_USEC).text);
    say_format(changes, "`nigh logs %s` shows its output, and `nigh service restart %s` tries it now.",
               service->name, service->name);
}

void explain_service(const Service *service, json_t *details, json_t *changes) {
    const Job *job = service->job;
    if (job->progress.paused)
        say_format(details, "No request wakes it while it is paused.");
    else if (service->sleeper && job->progress.stop == STOP_NONE)
        explain_sleep(service, details, changes);
    else if (job->held && service->failure && !service->refusal)
        explain_backoff(service, details, changes);
}
