#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/datagram.h"
#include "base/memory.h"
#include "base/text.h"

#define TEXT_BYTES_MAX 1024
#define NO_UID UINT32_MAX

/* The variable alone does not tell: it is inherited by processes whose stderr goes elsewhere. */
static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    CLEANUP(freep) char *own = string_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return streq(stream, own);
}

static char *compose(uint64_t job, int r, const char *text) {
    char subject[32] = "";
    if (job > 0)
        snprintf(subject, sizeof(subject), "job %" PRIu64 ": ", job);
    CLEANUP(freep) char *printable = text_printable(text);
    return string_format("%s%s%s%s", subject, printable, r < 0 ? ": " : "", r < 0 ? strerror(-r) : "");
}

/* The message is printable, and so one line. */
static int send_to_journal(int level, uint64_t job, uint32_t uid, const char *message) {
    CLEANUP(freep) char *of_job = job > 0 ? string_format("NIGH_JOB_ID=%" PRIu64 "\n", job) : NULL;
    CLEANUP(freep) char *of_user = uid != NO_UID ? string_format("NIGH_UID=%" PRIu32 "\n", uid) : NULL;
    CLEANUP(freep)
    char *entry = string_format("MESSAGE=%s\nPRIORITY=%d\nSYSLOG_IDENTIFIER=%s\n%s%s", message, level,
                                program_invocation_short_name, of_job ?: "", of_user ?: "");
    return datagram_send("/run/systemd/journal/socket", entry);
}

int log_write(int level, uint64_t job, int r, const char *format, ...) {
    char text[TEXT_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    CLEANUP(freep) char *message = compose(job, r, text);
    if (!stderr_is_journal() || send_to_journal(level, job, NO_UID, message) < 0)
        fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, level == LOG_WARNING ? "warning: " : "",
                message);
    return r;
}

void log_job_event(uint64_t job, uint32_t uid, const char *format, ...) {
    if (!stderr_is_journal())
        return;
    char text[TEXT_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    CLEANUP(freep) char *message = compose(job, 0, text);
    send_to_journal(LOG_INFO, job, uid, message);
}
