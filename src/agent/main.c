/* nighd: its options, and its life from start to exit. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/agent.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "format/ini.h"
#include "format/policyfile.h"

#define EXIT_USAGE 2

static const char help[] =
    "Usage: nighd [OPTION...]\n"
    "Runs nigh's agent in the foreground. Jobs go on when it stops, and the next one takes them over.\n"
    "\n"
    "  --config FILE        settings; the options below override them\n"
    "  --state-dir DIR      the store and the logs (root: /var/lib/nigh; others: ~/.local/state/nigh)\n"
    "  --socket PATH        where to listen (root: " SYSTEM_SOCKET "; others: in $XDG_RUNTIME_DIR)\n"
    "  --slots N|auto       how many jobs run at once (auto: the usable CPUs)\n"
    "  --policy NAME|FILE   who runs first (default: " DEFAULT_POLICY ")\n"
    "  --group NAME         the group whose members may submit jobs (default: nigh)\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  nighd --state-dir /tmp/nigh --socket /tmp/nigh.sock --slots 2 &\n"
    "  NIGH_SOCKET=/tmp/nigh.sock nigh run -- uptime\n";

#define OPTION_POLICY 4

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"state-dir", required_argument, NULL, 's'},
    {"socket", required_argument, NULL, 's'},
    {"slots", required_argument, NULL, 's'},
    [OPTION_POLICY] = {"policy", required_argument, NULL, 's'},
    {"group", required_argument, NULL, 's'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {},
};

typedef struct Arguments {
    const char *config_path;
    const char *settings[COUNT_OF(options)];
} Arguments;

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
        *(option == 'c' ? &ret->config_path : &ret->settings[index]) = optarg;
    }
    return optind < argc
               ? error_set(error, EINVAL, "unexpected argument \"%s\"; see nighd --help", argv[optind])
               : 0;
}

static int load_config(const Arguments *arguments, Config *config, Error *error) {
    const char *path = arguments->config_path;
    CLEANUP(freep) char *text = NULL;
    size_t size;
    int r = path ? file_read(AT_FDCWD, path, INI_BYTES_MAX, &text, &size) : 0;
    if (r < 0)
        return error_errno(error, r, "cannot read the configuration %s", path);
    if (path)
        r = config_parse(config, path, text, size, error);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(options); i++)
        if (arguments->settings[i])
            r = config_set(config, options[i].name, arguments->settings[i], error);
    if (r < 0)
        return r;
    config->state_dir = config->state_dir ?: path_default_state();
    config->socket = config->socket ?: path_default_socket();
    if (!config->state_dir)
        return error_set(error, EINVAL, "HOME is not set; give a --state-dir");
    return config->socket ? 0 : error_set(error, EINVAL, "XDG_RUNTIME_DIR is not set; give a --socket");
}

int main(int argc, char **argv) {
    Arguments arguments = {};
    CLEANUP(config_clear) Config config = config_defaults();
    Policy policy;
    Error error;
    int r = read_arguments(argc, argv, &arguments, &error);
    if (r > 0)
        return EXIT_SUCCESS;
    if (r < 0 || load_config(&arguments, &config, &error) < 0 ||
        policy_load(config.policy ?: DEFAULT_POLICY, &policy, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }

    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    Agent *agent;
    if (agent_open(&config, arguments.settings[OPTION_POLICY], &agent, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    log_info("ready on %s, with %" PRIu32 " slot%s and the %s policy", agent->config.socket,
             agent->core->slots, agent->core->slots == 1 ? "" : "s", agent->core->policy.name);
    r = sd_event_loop(agent->event);
    if (r < 0)
        log_errno(r, "the event loop failed");
    agent_free(agent);
    return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
