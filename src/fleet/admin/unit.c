#include "fleet/admin/unit.h"

#include <spawn.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/paths.h"
#include "format/shell.h"

#define UNIT "nigh-fleet.service"

static bool systemctl(const char *verb, const char *option) {
    const char *const arguments[] = {"systemctl", "--quiet", verb, option, UNIT, NULL};
    pid_t pid;
    int status = 0;
    return posix_spawnp(&pid, arguments[0], NULL, NULL, (char *const *)arguments, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

static bool has_unit(void) {
    static const char *const places[] = {"/lib/systemd/system/" UNIT, "/usr/local/lib/systemd/system/" UNIT,
                                         "/etc/systemd/system/" UNIT};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            return access("/run/systemd/system", F_OK) == 0;
    return false;
}

char *unit_start(const char *socket, const char *account) {
    if (streq(socket, SYSTEM_SOCKET) && has_unit())
        return systemctl("enable", "--now") ? NULL : string_copy("systemctl enable --now " UNIT);
    CLEANUP(strv_clear) Strv words = {};
    strv_push_owned(&words, path_beside_program("nigh-fleet"));
    strv_push(&words, "--socket");
    strv_push(&words, socket);
    if (account) {
        strv_push(&words, "--user");
        strv_push(&words, account);
    }
    return shell_quote(&words);
}
