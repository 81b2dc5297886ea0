/* The fleet commands. nigh-fleet carries out those that need a connection of their own to the database. */
#include "base/paths.h"
#include "cli/command.h"
#include "format/output.h"

static int execute(Invocation *invocation) {
    const Command *command = invocation->command;
    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program("nigh-fleet"));
    strv_push(&argv, strchr(command->name, ' ') + 1);
    if (invocation->json)
        strv_push(&argv, "--json");
    for (size_t i = 0; command->options && command->options[i].name; i++)
        if (invocation->values[i])
            strv_push_owned(&argv, string_format("--%s=%s", command->options[i].name, invocation->values[i]));
    strv_push(&argv, "--");
    strv_push(&argv, invocation->words.items[0]);
    if (invocation->client.socket)
        setenv("NIGH_SOCKET", invocation->client.socket, true);
    execv(argv.items[0], argv.items);
    if (errno == ENOENT)
        complain("a fleet needs the package nigh-fleet; install it on each host");
    else
        complain("cannot run %s: %s", argv.items[0], strerror(errno));
    return EXIT_FAILURE;
}

#define DATABASE_OPTIONS                                                                                     \
    {"password-file", "FILE", "has the owner's password; - is standard input"},                              \
        {"ca", "FILE", "the authority that vouches for the server, in PEM"},                                 \
        {"role", "NAME", "a role for the host, if the owner cannot make one"}, {                             \
        "role-password-file", "FILE", "has that role's password"                                             \
    }

const Command fleet_init_command = {
    .name = "fleet init",
    .arguments = "URL [OPTION...]",
    .summary = "Start a fleet, with this host as its first",
    .details = "The hosts of a fleet share one queue, which is kept in PostgreSQL. The URL names\n"
               "a database and the role that owns it, whose password is asked for. A server on\n"
               "another machine must use TLS. Only root may do this.\n",
    .options = OPTIONS({"host", "NAME", "this host's name in the fleet (default: its own)"},
                       {"lease", "TIME", "a host is unreachable after this silence (default: 30s)"},
                       DATABASE_OPTIONS),
    .examples = "nigh fleet init postgresql://nigh@db.example.org/nigh --ca ca.pem\n",
    .min_words = 1,
    .max_words = 1,
    .run = execute,
};

const Command fleet_invite_command = {
    .name = "fleet invite",
    .arguments = "HOST [OPTION...]",
    .summary = "Print the invitation with which another host joins",
    .details = "It works once. Whoever reads it has the fleet's key, so keep it as you would\n"
               "root's password. Only root may do this.\n",
    .options =
        OPTIONS({"url", "URL", "the owner's URL, if not the one that init was given here"}, DATABASE_OPTIONS),
    .examples = "nigh fleet invite birch | ssh root@birch nigh fleet join -\n"
                "nigh fleet invite cedar >cedar.invitation\n",
    .min_words = 1,
    .max_words = 1,
    .run = execute,
};

const Command fleet_join_command = {
    .name = "fleet join",
    .arguments = "FILE",
    .summary = "Join a fleet with an invitation",
    .details = "A FILE of - is standard input. It also starts nigh-fleet.service, if that is\n"
               "installed. Only root may do this.\n",
    .examples = "nigh fleet join cedar.invitation && rm cedar.invitation\n",
    .min_words = 1,
    .max_words = 1,
    .run = execute,
};
