#include "agent/state/unit_settings.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/strv.h"

/* In the state directory: the contradictions that are let pass, one to a line. */
#define TOLERATED_FILE "overridden"
#define TOLERATED_BYTES_MAX (64 << 10)
#define GROUP_BYTES_MAX (1 << 20)

static bool is_same_path(const char *first, const char *second) {
    struct stat a, b;
    return streq(first, second) ||
           (stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

static void compare_path(const char *key, const char *in_file, const ConfigSource *source, const char *units,
                         Strv *contradictions) {
    const char *option = config_source_value(source, key);
    if (in_file && option && !is_same_path(in_file, option))
        strv_push_owned(
            contradictions,
            string_format("%s = %s cannot take effect, since the service runs with --%s %s; remove the "
                          "setting, or change %s with `systemctl edit`",
                          key, in_file, key, option, units));
}

static bool names_group(const char *name, gid_t gid) {
    CLEANUP(freep) char *number = string_format("%u", gid), *buffer = NEW_ARRAY(char, GROUP_BYTES_MAX);
    struct group entry, *found = NULL;
    getgrnam_r(name, &entry, buffer, GROUP_BYTES_MAX, &found);
    return found ? found->gr_gid == gid : streq(name, number);
}

/* A socket that was passed has the group that its unit gave it. */
static void compare_group(const Config *file, const ConfigSource *source, Strv *contradictions) {
    const char *name = config_source_value(source, "group") ?: file->group;
    const char *path = config_source_value(source, "socket") ?: file->socket ?: SYSTEM_SOCKET;
    struct stat status;
    if (!name || geteuid() != 0 || sd_listen_fds(false) <= 0 || stat(path, &status) < 0 ||
        status.st_mode & S_IWOTH || names_group(name, status.st_gid))
        return;
    strv_push_owned(
        contradictions,
        string_format("group = %s cannot take effect, since %s is closed to that group; remove the "
                      "setting, or set SocketGroup=%s with `systemctl edit nighd.socket` and restart that",
                      name, path, name));
}

/* The caller frees it. */
static char *load_tolerated(const char *state_dir, const Strv *present) {
    folder_make(state_dir, 0700);
    CLEANUP(closep) int state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *text = NULL;
    if (file_read(state_fd, TOLERATED_FILE, TOLERATED_BYTES_MAX, &text, NULL) >= 0)
        return text;
    bool is_in_use = faccessat(state_fd, "nigh.db", F_OK, 0) == 0;
    text = (is_in_use ? strv_join(present, "\n") : NULL) ?: string_copy("");
    /* If this fails, the next start is the first again. */
    file_replace(state_fd, TOLERATED_FILE, text);
    return text;
}

int unit_settings_check(const Config *file, const ConfigSource *source, Error *error) {
    CLEANUP(strv_clear) Strv contradictions = {};
    compare_path("state-dir", file->state_dir, source, "nighd.service and nigh-keeper.service",
                 &contradictions);
    compare_path("socket", file->socket, source, "nighd.service and nighd.socket", &contradictions);
    compare_group(file, source, &contradictions);

    CLEANUP(freep) char *usual = path_default_state();
    const char *state_dir = config_source_value(source, "state-dir") ?: file->state_dir ?: usual;
    CLEANUP(freep) char *tolerated = state_dir ? load_tolerated(state_dir, &contradictions) : string_copy("");
    for (size_t i = 0; i < contradictions.count; i++) {
        if (!strstr(tolerated, contradictions.items[i]))
            return error_set(error, EINVAL, "%s", contradictions.items[i]);
        log_error("%s", contradictions.items[i]);
    }
    return 0;
}

int unit_settings_exec_keeper(const ConfigSource *source, char **arguments, Error *error) {
    CLEANUP(config_clear) Config file = config_defaults();
    const char *state_dir = config_source_value(source, "state-dir");
    int r = settings_read_file(&file, source, error);
    if (r < 0 && !state_dir)
        return r;
    /* An agent that is running needs its keeper, even while its file has a mistake. */
    if (r < 0)
        log_warning("%s", error->message);
    state_dir = state_dir ?: file.state_dir;

    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program("nigh-keeper"));
    if (state_dir) {
        strv_push(&argv, "--state-dir");
        strv_push(&argv, state_dir);
    }
    if (!file.probes)
        strv_push(&argv, "--no-probes");
    for (; *arguments; arguments++)
        strv_push(&argv, *arguments);
    execv(argv.items[0], argv.items);
    return error_errno(error, -errno, "cannot run %s", argv.items[0]);
}
