#include "cli/calendar.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/paths.h"
#include "format/condition.h"

static int check_event(char *file, char *text, Error *error) {
    CLEANUP(freep) char *program = path_beside_program("nigh-calendar");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, -errno, "cannot run %s", program);
    CLEANUP(fclosep) FILE *complaints = must(fdopen(ends[0], "r"));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    int r = -posix_spawn(&child, program, &actions, NULL,
                         (char *[]){program, "--next", "--match", text, "--", file, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (r < 0)
        return error_errno(error, r, "cannot run %s", program);
    Error said = {};
    bool refused = fscanf(complaints, "nigh: %500[^\n]", said.message) == 1;
    waitpid(child, NULL, 0);
    return refused ? error_set(error, EINVAL, "%s", said.message) : 0;
}

int calendars_check_cached(const Spec *spec, json_t *checked, Error *error) {
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(condition_clear) Condition condition = {};
        if (condition_parse(spec->when.items[i], 0, &condition, error) < 0 ||
            condition.dimension != DIMENSION_CALENDAR)
            continue;
        CLEANUP(freep)
        char *file = spec->chdir ? path_resolve(spec->chdir, condition.key) : string_copy(condition.key);
        CLEANUP(freep) char *key = string_format("%s:%s", file, condition.text);
        if (!json_object_get(checked, key) && check_event(file, condition.text, error) < 0)
            return -EINVAL;
        json_object_set_new_nocheck(checked, key, json_true());
    }
    return 0;
}

int calendars_check(const Spec *spec, Error *error) {
    if (spec->when.count == 0)
        return 0;
    json_auto_t *checked = must(json_object());
    return calendars_check_cached(spec, checked, error);
}
