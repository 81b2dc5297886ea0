/* nighd: its options, and its life from start to exit. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "agent/restore.h"
#include "agent/startup.h"
#include "agent/state/unit_settings.h"
#include "agent/units/thaw.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/paths.h"
#include "format/policyfile.h"
#include "host/slice.h"

#define LARGE_BLOCK_BYTES (1 << 20)

static const char help[] =
    "Usage: nighd [OPTION...]\n"
    "Runs nigh's agent in the foreground. Jobs go on when it stops, and the next one takes them over.\n"
    "\n"
    "  --config FILE        settings, which options override (root: " SYSTEM_CONFIG ")\n"
    "  --check              only check the settings\n"
    "  --thaw               only thaw the units that a dead agent had adopted\n"
    "  --restore FILE       only put what `nigh backup` wrote in place of the state\n"
    "  --state-dir DIR      the store and the logs (root: /var/lib/nigh; others: ~/.local/state/nigh)\n"
    "  --socket PATH        where to listen (root: " SYSTEM_SOCKET "; others: in $XDG_RUNTIME_DIR)\n"
    "  --slots N|auto       how many jobs run at once (auto: the usable CPUs)\n"
    "  --policy NAME|FILE   who runs first (default: " DEFAULT_POLICY ")\n"
    "  --group NAME         the group whose members may submit jobs (default: nigh)\n"
    "  --join-keeper        wait for a keeper that runs as a service; start none, and leave it running\n"
    "  --keeper             be that service: run nigh-keeper with the settings, and with what follows --\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  nighd --state-dir /tmp/nigh --socket /tmp/nigh.sock --slots 2 &\n"
    "  NIGH_SOCKET=/tmp/nigh.sock nigh run -- uptime\n";

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},  {"state-dir", required_argument, NULL, 's'},
    {"socket", required_argument, NULL, 's'},  {"slots", required_argument, NULL, 's'},
    {"policy", required_argument, NULL, 's'},  {"group", required_argument, NULL, 's'},
    {"check", no_argument, NULL, 'k'},         {"thaw", no_argument, NULL, 't'},
    {"help", no_argument, NULL, 'h'},          {"version", no_argument, NULL, 'V'},
    {"join-keeper", no_argument, NULL, 'j'},   {"keeper", no_argument, NULL, 'K'},
    {"restore", required_argument, NULL, 'r'}, {},
};

typedef struct Arguments {
    ConfigSource source;
    bool check, keeper, thaw;
    const char *backup;
} Arguments;

static void override(ConfigSource *source, const char *key, const char *value) {
    size_t i = 0;
    while (i < source->override_count && source->overrides[i].key != key)
        i++;
    source->overrides[i] = (struct Override){key, value};
    source->override_count = MAX(source->override_count, i + 1);
}

/* 1 if it has answered --help or --version. */
static int read_arguments(int argc, char **argv, Arguments *ret, Error *error) {
    for (int option, index; (option = getopt_long(argc, argv, ":h", options, &index)) >= 0;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? help : "nighd " NIGH_VERSION "\n", stdout);
            return 1;
        }
        if (option == ':')
            return error_set(error, EINVAL, "%s needs a value; see nighd --help", argv[optind - 1]);
        if (option == '?')
            return error_set(error, EINVAL, "unknown option %s; see nighd --help", argv[optind - 1]);
        if (option == 'c')
            ret->source.path = optarg;
        else if (option == 'j')
            ret->source.join_keeper = true;
        else if (option == 'K')
            ret->keeper = true;
        else if (option == 'k')
            ret->check = true;
        else if (option == 'r')
            ret->backup = optarg;
        else if (option == 't')
            ret->thaw = true;
        else
            override(&ret->source, options[index].name, optarg);
    }
    if (ret->backup && (ret->check || ret->keeper || ret->thaw))
        return error_set(error, EINVAL, "--restore goes with none of --check, --keeper and --thaw");
    return optind < argc && !ret->keeper
               ? error_set(error, EINVAL, "unexpected argument \"%s\"; see nighd --help", argv[optind])
               : 0;
}

/* A deleted account must not keep the agent from starting at the next boot. */
static int load(const Arguments *arguments, Settings *settings, Error *error) {
    int r = settings_load(settings, &arguments->source, error);
    const char *unknown_user = settings->config.unknown_user.message;
    if (r < 0 || !*unknown_user)
        return r;
    if (arguments->check)
        return error_set(error, EINVAL, "%s", unknown_user);
    log_warning("%s", unknown_user);
    return 0;
}

/* A mistake in the settings must not leave units frozen. */
static int thaw(const ConfigSource *source) {
    CLEANUP(settings_clear) Settings settings = {};
    CLEANUP(freep) char *usual = path_default_state();
    Error error;
    const char *state_dir = usual;
    if (settings_load(&settings, source, &error) < 0)
        log_warning("%s; looking in the usual state directory", error.message);
    else
        state_dir = settings.config.state_dir;
    if (state_dir && adopted_thaw_stored(state_dir, &error) >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

static int restore(const char *backup, const char *state_dir) {
    Error error;
    if (restore_backup(backup, state_dir, &error) >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    Arguments arguments = {};
    CLEANUP(settings_clear) Settings settings = {};
    Error error;
    int r = read_arguments(argc, argv, &arguments, &error);
    if (r > 0)
        return EXIT_SUCCESS;
    if (r == 0 && arguments.thaw)
        return thaw(&arguments.source);
    if (r == 0 && arguments.keeper)
        r = unit_settings_exec_keeper(&arguments.source, argv + optind, &error);
    if (r < 0 || load(&arguments, &settings, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }
    if (arguments.check)
        return EXIT_SUCCESS;

    /* Left to itself, malloc moves ever larger blocks into the heap, where their holes stay resident. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK_BYTES);
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (arguments.backup)
        return restore(arguments.backup, settings.config.state_dir);
    Agent *agent;
    r = agent_open(&settings, &arguments.source, &agent, &error);
    if (r < 0) {
        log_error("%s", error.message);
        return r == -ECANCELED ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    log_info("ready on %s, with %" PRIu32 " slot%s and the %s policy", agent->config.socket,
             agent->core->slots, agent->core->slots == 1 ? "" : "s", agent->core->policy.name);
    slice_shorten();
    sd_notify(false, "READY=1");
    sd_event_set_watchdog(agent->event, true);
    r = sd_event_loop(agent->event);
    if (r < 0)
        log_errno(r, "the event loop failed");
    agent_free(agent);
    return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
