#include "cli/run_notice.h"

#include <inttypes.h>
#include <sys/time.h>

#include "cli/record.h"
#include "format/output.h"

#define LOOK_USEC 500000

void run_notice_start_timer(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = LOOK_USEC}, {.tv_usec = LOOK_USEC}}, NULL);
}

void run_notice_clear(RunNotice *notice) {
    free(TAKE(notice->said));
}

static void notice_change(json_t *record, void *userdata) {
    RunNotice *notice = userdata;
    JobState state = record_state(record);
    const char *reason = record_text(record, "reason") ?: "";
    if (state >= JOB_DONE || streq(reason, "starting") || (state == JOB_RUNNING && !notice->said))
        return;
    CLEANUP(freep)
    char *line =
        string_format("job %" PRId64 " is %s%s%s", record_integer(record, "id"), record_text(record, "state"),
                      state == JOB_RUNNING ? "" : ": ", state == JOB_RUNNING ? "" : reason);
    if (streq(line, notice->said ?: ""))
        return;
    complain("%s", line);
    run_notice_clear(notice);
    notice->said = state == JOB_RUNNING ? NULL : TAKE(line);
}

int run_notice_look(RunNotice *notice, Client *client, const json_t *ids, Error *error) {
    /* In the background it would write over the shell's prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return 0;
    json_auto_t *request = must(json_pack("{sO s[sss]}", "ids", ids, "keys", "id", "state", "reason"));
    return records_visit(client, request, notice_change, notice, error);
}
