#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "gateway/gateway.h"

#define ACCOUNT "nigh-gateway"

static const struct passwd *find_account(const char *name) {
    const struct passwd *account = getpwnam(name ?: ACCOUNT);
    if (account || name)
        return account;
    log_warning("there is no account " ACCOUNT ", so the gateway runs as nobody");
    return getpwnam("nobody");
}

int privileges_drop(Gateway *gateway, Error *error) {
    const Settings *settings = &gateway->settings;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (geteuid() != 0)
        return settings->user ? error_set(error, EPERM, "only root can use --user") : 0;
    const struct passwd *account = find_account(settings->user);
    if (!account || account->pw_uid == 0)
        return error_set(error, EINVAL, "--user must name an account other than root");
    /* The socket's group is what lets it reach the agent. */
    struct stat status;
    if (stat(settings->socket, &status) < 0)
        return error_errno(error, -errno, "no agent is running at %s", settings->socket);
    int r = agent_socket_start_finder(&gateway->agent);
    if (r < 0)
        return error_errno(error, r, "cannot start a process");
    /* A change of user clears the signal by which `nigh web` takes its gateway along. */
    int parent_signal = 0;
    prctl(PR_GET_PDEATHSIG, &parent_signal);
    uid_t uid = account->pw_uid;
    gid_t gid = account->pw_gid;
    if (setgroups(1, &status.st_gid) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return error_errno(error, -errno, "cannot become %s", account->pw_name);
    prctl(PR_SET_PDEATHSIG, parent_signal);
    r = agent_socket_check(&gateway->agent);
    if (r == -EACCES && status.st_uid != 0)
        return error_set(error, EACCES, "%s is the socket of a personal agent; run this as its owner, uid %u",
                         settings->socket, status.st_uid);
    if (r == -EACCES)
        return error_set(
            error, EACCES,
            "the gateway does not run as root, and %s may not use %s; let the socket's group write "
            "to it, as the agent does with `--group NAME`",
            account->pw_name, settings->socket);
    return r < 0 ? error_errno(error, r, "cannot reach the agent at %s", settings->socket) : 0;
}
