#include "fleet/daemon.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "api/client.h"
#include "api/names.h"
#include "base/log.h"
#include "fleet/session.h"
#include "format/units.h"

#define RETRY_MIN_USEC (10 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (500 * USEC_PER_MSEC)

typedef struct Daemon {
    const char *socket;
    sd_event *event;
    sd_event_source *timer;
    usec_t retry_usec;
    Error complaint;
    Session *session;
} Daemon;

int become_fleet_user(const char *account, const char *socket, Error *error) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (geteuid() != 0)
        return account ? error_set(error, EPERM, "only root can use --user") : 0;
    account = account ?: FLEET_ACCOUNT;
    const struct passwd *user = getpwnam(account);
    int64_t uid = user ? user->pw_uid : 0;
    if (!user && parse_integer(account, 0, UINT32_MAX - 1, &uid, error) < 0)
        return error_set(error, EINVAL,
                         "there is no account %s; make it with `useradd --system %s`, and restart the agent",
                         account, account);
    if (uid == 0)
        return error_set(error, EINVAL, "--user must name an account other than root");
    gid_t gid = user ? user->pw_gid : (gid_t)uid;
    struct stat status;
    if (stat(socket, &status) < 0)
        return error_errno(error, -errno, "no agent is running at %s", socket);
    if (setgroups(status.st_gid != 0, &status.st_gid) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid((uid_t)uid, (uid_t)uid, (uid_t)uid) < 0)
        return error_errno(error, -errno, "cannot become %s", account);
    return 0;
}

static void retry(Daemon *daemon) {
    daemon->retry_usec = CLAMP(2 * daemon->retry_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    sd_event_source_set_time_relative(daemon->timer, (uint64_t)daemon->retry_usec);
    sd_event_source_set_enabled(daemon->timer, SD_EVENT_ONESHOT);
}

static void on_session_ended(Session *session, void *userdata) {
    Daemon *daemon = userdata;
    log_info("the agent has closed the line");
    daemon->session = session_free(session);
    retry(daemon);
}

static int begin_session(Daemon *daemon, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, -errno, "cannot make a socket");
    CLEANUP(closep) int own = ends[0], other = ends[1];
    CLEANUP(client_clear)
    Client client = {.socket = string_copy(daemon->socket), .stdio = (const int[]){other, other, other}};
    json_auto_t *reply = NULL;
    CLEANUP(membership_clear) Membership membership = {};
    Arguments arguments = {"{\"version\":\"" NIGH_VERSION "\"}", .stdio = true};
    int r = client_call_with(&client, FLEET_LINE_METHOD, arguments, &reply, error);
    if (r < 0 || (r = membership_read(reply, &membership, error)) < 0)
        return r;
    daemon->session = session_new(daemon->event, take_fd(&own), &membership, on_session_ended, daemon);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Daemon *daemon = userdata;
    Error error = {};
    if (begin_session(daemon, &error) >= 0) {
        daemon->retry_usec = 0;
        daemon->complaint = (Error){};
        return 0;
    }
    if (!streq(error.message, daemon->complaint.message))
        log_warning("%s", error.message);
    daemon->complaint = error;
    retry(daemon);
    return 0;
}

int daemon_run(const char *socket, Error *error) {
    /* No other process of the account may read its password and key. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGPIPE, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    Daemon daemon = {socket};
    int r;
    if ((r = sd_event_default(&daemon.event)) >= 0 &&
        (r = sd_event_add_signal(daemon.event, NULL, SIGTERM, NULL, NULL)) >= 0 &&
        (r = sd_event_add_signal(daemon.event, NULL, SIGINT, NULL, NULL)) >= 0 &&
        (r = sd_event_add_time_relative(daemon.event, &daemon.timer, CLOCK_MONOTONIC, 0, 1, on_timer,
                                        &daemon)) >= 0)
        r = sd_event_loop(daemon.event);
    session_free(daemon.session);
    sd_event_source_disable_unref(daemon.timer);
    sd_event_unref(daemon.event);
    return r < 0 ? error_errno(error, r, "the event loop") : 0;
}
