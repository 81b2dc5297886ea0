#include "host/trial.h"

#include <errno.h>
#include <paths.h>
#include <string.h>

#include "base/memory.h"

Strv trial_argv(void) {
    static char *argv[] = {_PATH_BSHELL, "-c", ":", NULL};
    return (Strv){argv, COUNT_OF(argv) - 1};
}

char *trial_failure(const AttemptEnd *end) {
    if (end->ending == ENDING_EXITED)
        return end->code == 0 ? NULL : string_format(_PATH_BSHELL " exited with status %d", end->code);
    if (end->ending == ENDING_SIGNALED)
        return string_format("it was killed (%s)", strsignal(end->code));
    if (end->ending == ENDING_LOST)
        return string_copy("the keeper went down");
    if (end->ending == ENDING_NO_RESOURCES && end->code == ENOSYS)
        return string_copy("clone3 is not allowed or not there");
    const char *step = end->ending == ENDING_NO_RESOURCES  ? "make its process"
                       : end->ending == ENDING_NO_IDENTITY ? "become its user"
                                                           : "run " _PATH_BSHELL;
    return string_format("cannot %s: %s", step, strerror(end->code));
}
