/* nigh-keeper's command line. */
#include <getopt.h>
#include <poll.h>

#include "base/datagram.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/pidfd.h"
#include "format/units.h"
#include "keeper/handover.h"

static const char usage[] =
    "Usage: nigh-keeper [OPTION...]\n"
    "\n"
    "Runs nigh's jobs, and keeps them running while nighd restarts.\n"
    "nighd starts a keeper if DIR has none. SIGTERM ends it and all its jobs.\n"
    "\n"
    "  --state-dir DIR  the agent's state directory (default: as for nighd)\n"
    "  --thaw-after T   thaw the jobs when the agent has been away this long (default: 2m)\n"
    "  --no-probes      measure jobs by cgroup counters, without eBPF\n"
    "  --detach         go into the background and log to DIR/keeper.log\n"
    "  --help           show this text\n"
    "  --version        show the version\n";

static usec_t monotonic_now(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

static usec_t parse_thaw_after(const char *text) {
    usec_t usec;
    Error error;
    if (parse_duration(text, &usec, &error) >= 0)
        return usec;
    log_error("--thaw-after: %s", error.message);
    exit(EXIT_USAGE);
}

static void read_handover(const char *number, Handover *ret) {
    int64_t fd = -1;
    parse_integer(number, 0, INT_MAX, &fd, &(Error){});
    int r = handover_read((int)fd, ret);
    if (r < 0) {
        log_errno(r, "cannot read the state of the keeper that it is to replace");
        exit(EXIT_FAILURE);
    }
    close((int)fd);
}

/* Exits if there is no keeper to run. */
static KeeperSettings parse_arguments(int argc, char **argv, Handover *ret_handover) {
    static const struct option options[] = {
        {"state-dir", required_argument, NULL, 's'},
        {"no-probes", no_argument, NULL, 'n'},
        {"detach", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"thaw-after", required_argument, NULL, 't'},
        {HANDOVER_OPTION, required_argument, NULL, 'o'},
        {HANDOVER_CHECK_OPTION, required_argument, NULL, 'c'},
        {},
    };
    KeeperSettings settings = {.clock = monotonic_now,
                               .probes = true,
                               .thaw_after_usec = 2 * USEC_PER_MINUTE,
                               .arguments = argv + 1};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;) {
        if (option == 's') {
            settings.state_dir = optarg;
        } else if (option == 't') {
            settings.thaw_after_usec = parse_thaw_after(optarg);
        } else if (option == 'n') {
            settings.probes = false;
        } else if (option == 'd') {
            settings.detached = true;
        } else if (option == 'o') {
            read_handover(optarg, ret_handover);
        } else if (option == 'c') {
            read_handover(optarg, ret_handover);
            handover_clear(ret_handover);
            exit(EXIT_SUCCESS);
        } else if (option == 'h' || option == 'v') {
            fputs(option == 'h' ? usage : "nigh-keeper " NIGH_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        } else {
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc)
        log_error("unexpected argument \"%s\"; see --help", argv[optind]);
    else
        return settings;
    exit(EXIT_USAGE);
}

/* Returns in a child, once the parent has left the cgroup, where it would pass for a stranger. */
static int detach(void) {
    CLEANUP(closep) int parent_fd = process_open(getpid());
    if (parent_fd < 0 || daemon(true, true) < 0)
        return -errno;
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = parent_fd, .events = POLLIN}, 1, -1));
    return 0;
}

static int serve(const KeeperSettings *settings, Handover *handover) {
    CLEANUP(keeper_close) Keeper keeper;
    Error error;
    int r = handover->parcel.bytes ? keeper_resume(&keeper, settings, handover, &error)
                                   : keeper_open(&keeper, settings, &error);
    handover_clear(handover);
    if (r < 0) {
        log_error("%s", error.message);
        return r;
    }
    /* A detached keeper has its agent's NOTIFY_SOCKET. */
    const char *manager = getenv("NOTIFY_SOCKET");
    if (manager && !settings->detached)
        datagram_send(manager, "READY=1");
    while (r >= 0 && !keeper.loop.is_over)
        r = loop_run_once(&keeper.loop, USEC_NEVER);
    return r < 0 ? log_errno(r, "the event loop failed") : 0;
}

int main(int argc, char **argv) {
    CLEANUP(handover_clear) Handover handover = {};
    KeeperSettings settings = parse_arguments(argc, argv, &handover);
    CLEANUP(freep) char *default_state = path_default_state();
    settings.state_dir = settings.state_dir ?: default_state;
    if (!settings.state_dir) {
        log_error("HOME is not set; give a --state-dir");
        return EXIT_USAGE;
    }
    if (settings.detached && !handover.parcel.bytes) {
        settings.starter = getppid();
        int r = detach();
        if (r < 0) {
            log_errno(r, "cannot go into the background");
            return EXIT_FAILURE;
        }
    }
    return serve(&settings, &handover) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
