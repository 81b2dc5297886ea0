#include "cli/run_notice.h"

#include <inttypes.h>
#include <sys/time.h>

#include "cli/record.h"
#include "format/output.h"

#define LOOK_USEC 500000
/* So that what passes within one interval is let be. */
#define PATIENT_LOOKS 2

void run_notice_start_timer(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = LOOK_USEC}, {.tv_usec = LOOK_USEC}}, NULL);
}

void run_notice_clear(RunNotice *notice) {
    free(TAKE(notice->said));
}

static void say(const RunNotice *notice, const char *line) {
    if (notice->pty)
        pty_complain(notice->pty, line);
    else
        complain("%s", line);
}

/* Someone who has typed `exit` expects their own prompt. */
static void notice_strays(RunNotice *notice, int64_t id) {
    if (!pty_is_deserted(notice->pty) || ++notice->looks_since_exit != PATIENT_LOOKS)
        return;
    CLEANUP(freep)
    char *line =
        string_format("job %" PRId64 " waits for processes that it left behind; Ctrl-C ends them", id);
    say(notice, line);
}

/* The keeper sends a shell SIGHUP, but bash overlooks one that comes while it handles a key. */
static void notice_stop(RunNotice *notice) {
    if (++notice->looks_since_stop >= PATIENT_LOOKS && pty_has_shell(notice->pty))
        pty_hang_up(notice->pty);
}

static void notice_change(json_t *record, void *userdata) {
    RunNotice *notice = userdata;
    JobState state = record_state(record);
    const char *reason = record_text(record, "reason") ?: "";
    if (notice->pty && strstr(reason, "stopping") == reason)
        notice_stop(notice);
    else if (notice->pty && state == JOB_RUNNING)
        notice_strays(notice, record_integer(record, "id"));
    if (state >= JOB_DONE || streq(reason, "starting") || (state == JOB_RUNNING && !notice->said))
        return;
    CLEANUP(freep)
    char *line =
        string_format("job %" PRId64 " is %s%s%s", record_integer(record, "id"), record_text(record, "state"),
                      state == JOB_RUNNING ? "" : ": ", state == JOB_RUNNING ? "" : reason);
    if (streq(line, notice->said ?: ""))
        return;
    bool had_keys = notice->pty && state != JOB_RUNNING && pty_is_in_use(notice->pty);
    if (had_keys)
        pty_hold(notice->pty, true);
    CLEANUP(freep) char *whole = string_format("%s%s", line, had_keys ? " (Ctrl-C cancels it)" : "");
    say(notice, whole);
    run_notice_clear(notice);
    notice->said = state == JOB_RUNNING ? NULL : TAKE(line);
}

int run_notice_look(RunNotice *notice, Client *client, const json_t *ids, Error *error) {
    /* In the background it would write over the shell's prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    bool is_background = foreground > 0 && foreground != getpgrp();
    json_auto_t *request = must(json_pack("{sO s[sss]}", "ids", ids, "keys", "id", "state", "reason"));
    int r = is_background ? 0 : records_visit(client, request, notice_change, notice, error);
    if (notice->pty)
        pty_hold(notice->pty, notice->said && !is_background && r >= 0);
    return r;
}
