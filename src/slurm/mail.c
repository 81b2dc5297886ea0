#include "slurm/mail.h"

#include <fcntl.h>
#include <pwd.h>

#include "base/program.h"
#include "format/units.h"
#include "slurm/command.h"
#include "slurm/environment.h"

/* The address and the name stay in variables, so that the shell reads neither as code. */
#define MAIL_COMMAND                                                                                         \
    "mail -s \"Slurm Job_id=$NIGH_JOB_ID Name=$NIGH_JOB_NAME $NIGH_JOB_STATE\" -- "                          \
    "\"$SLURM_MAIL_USER\" </dev/null"

enum {
    MAIL_NONE,
    MAIL_END,
    MAIL_FAIL,
    MAIL_ALL,
    MAIL_ARRAY_TASKS
};
static const char *const types[] = {
    "NONE",           "END",       "FAIL",       "ALL",           "ARRAY_TASKS",   "BEGIN",         "REQUEUE",
    "INVALID_DEPEND", "STAGE_OUT", "TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_80", "TIME_LIMIT_50", NULL};

int mail_translate(const Given *options, Strv *native, Error *error) {
    CLEANUP(strv_clear) Strv names = list_split(options->values[JOB_MAIL_TYPE]);
    unsigned asked = 0;
    for (size_t i = 0; i < names.count; i++) {
        int type;
        if (parse_choice(names.items[i], types, &type, error) < 0)
            return error_prefix(error, -EINVAL, "--mail-type");
        asked |= 1U << type;
    }
    if ((asked & ~(1U << MAIL_NONE)) == 0)
        return 0;
    if (program_diagnose(AT_FDCWD, "mail", getenv("PATH"), 0).fault != PROGRAM_NO_FAULT) {
        say("warning: --mail-type: no mail will be sent, since there is no `mail` on the job's PATH");
        return 0;
    }
    if (options->values[JOB_ARRAY] && !(asked & 1U << MAIL_ARRAY_TASKS)) {
        say("warning: --mail-type: no mail will be sent for an array as a whole; add ARRAY_TASKS for one a "
            "task");
        return 0;
    }
    if (asked & 1U << MAIL_ALL || asked >> (MAIL_ARRAY_TASKS + 1))
        say("warning: --mail-type: mail is sent only for END and FAIL");
    bool on_end = asked & (1U << MAIL_END | 1U << MAIL_ALL);
    if (!on_end && !(asked & 1U << MAIL_FAIL))
        return 0;
    const struct passwd *user = getpwuid(geteuid());
    variable_set("SLURM_MAIL_USER", options->values[JOB_MAIL_USER] ?: user ? user->pw_name : "");
    strv_push(native, "--notify=" MAIL_COMMAND);
    strv_push(native, on_end ? "--notify-on=end" : "--notify-on=failed");
    return 0;
}
