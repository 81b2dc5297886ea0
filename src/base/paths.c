#include "base/paths.h"

#include <libgen.h>
#include <limits.h>

#include "base/memory.h"

char *path_beside_program(const char *name) {
    /* Not realpath(): an upgrade may have replaced the running file. */
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
        return string_copy(name);
    return string_format("%s/%s", dirname(program), name);
}

static char *under_variable(const char *variable, const char *rest) {
    const char *folder = getenv(variable);
    return folder && folder[0] == '/' ? string_format("%s/%s", folder, rest) : NULL;
}

char *path_default_socket(void) {
    return geteuid() == 0 ? string_copy(SYSTEM_SOCKET) : under_variable("XDG_RUNTIME_DIR", "nigh/nigh.sock");
}

char *path_default_state(void) {
    if (geteuid() == 0)
        return string_copy("/var/lib/nigh");
    return under_variable("XDG_STATE_HOME", "nigh") ?: under_variable("HOME", ".local/state/nigh");
}

char *path_default_config(void) {
    if (geteuid() == 0)
        return string_copy(SYSTEM_CONFIG);
    return under_variable("XDG_CONFIG_HOME", "nigh/nighd.conf")
               ?: under_variable("HOME", ".config/nigh/nighd.conf");
}

char *path_resolve(const char *folder, const char *path) {
    if (!path || path[0] == '/')
        return string_copy(path ?: folder);
    return string_format("%s/%s", streq(folder, "/") ? "" : folder, path);
}
