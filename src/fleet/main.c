/* nigh-fleet: its options. */
#include <getopt.h>

#include "api/client.h"
#include "base/log.h"
#include "fleet/admin/commands.h"
#include "fleet/connect.h"
#include "fleet/daemon.h"
#include "format/units.h"

static const char help[] =
    "Usage: nigh-fleet [OPTION...]\n"
    "\n"
    "Connects this host's agent to its fleet's database, in the foreground. See `nigh help fleet`.\n"
    "\n"
    "Options:\n"
    "  --socket PATH  the agent's socket (default: $NIGH_SOCKET)\n"
    "  --user NAME    whom root becomes; the agent's fleet-user (default: nigh-fleet)\n"
    "  -h, --help     print this\n";

static const struct option options[] = {
    {"socket", required_argument, NULL, 's'},
    {"user", required_argument, NULL, 'u'},
    {"help", no_argument, NULL, 'h'},
    {},
};

static int refuse(const char *argument) {
    log_error("%s is unknown or lacks its value; see nigh-fleet --help", format_excerpt(argument).text);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    database_ignore_environment();
    if (argc > 1 && argv[1][0] != '-')
        return admin_main(argc - 1, argv + 1);
    CLEANUP(freep) char *default_socket = client_default_socket();
    const char *socket = default_socket, *user = NULL;
    opterr = 0;
    for (int letter; (letter = getopt_long(argc, argv, "h", options, NULL)) >= 0;) {
        if (letter == 's')
            socket = optarg;
        else if (letter == 'u')
            user = optarg;
        else if (letter == 'h')
            return fputs(help, stdout) < 0;
        else
            return refuse(argv[optind - 1]);
    }
    if (optind < argc)
        return refuse(argv[optind]);
    Error error;
    if (become_fleet_user(user, socket, &error) >= 0 && daemon_run(socket, &error) >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}
