/* The fleet commands. nigh-fleet carries out those that need a connection of their own to the database. */
#include <inttypes.h>

#include "base/paths.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/record.h"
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

static int leave(Invocation *invocation) {
    json_auto_t *request = must(json_pack("{sb}", "force", invocation_option(invocation, "force") != NULL));
    json_auto_t *reply = NULL;
    Error error;
    if (client_call(&invocation->client, "LeaveFleet", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json) {
        output_json(reply);
        return EXIT_SUCCESS;
    }
    CLEANUP(freep) char *host = text_printable(record_text(reply, "host") ?: "");
    puts("This host has left the fleet, and nigh-fleet can be stopped.");
    if (!record_flag(reply, "fleet_knows"))
        printf(
            "The fleet was not told. Unless it has been done, run `nigh host remove %s` on another host.\n",
            host);
    return EXIT_SUCCESS;
}

static void print_host_counts(const json_t *hosts) {
    CLEANUP(strv_clear) Strv parts = {};
    for (const char *const *state = (const char *const[]){"up", "unreachable", "invited", NULL}; *state;
         state++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(hosts); i++)
            count += streq(record_text(json_array_get(hosts, i), "state") ?: "", *state);
        if (count > 0)
            strv_push_owned(&parts, string_format("%zu %s", count, *state));
    }
    CLEANUP(freep) char *text = strv_join(&parts, ", ");
    output_fact("Hosts", text);
}

static char *join_names(const json_t *object, const char *key) {
    CLEANUP(strv_clear) Strv names = {};
    json_get_strv(object, key, &names, &(Error){});
    return strv_join(&names, ", ");
}

static void print_loss(const json_t *loss) {
    CLEANUP(freep) char *awaited = join_names(loss, "waits_for"), *unheard = join_names(loss, "unheard");
    int64_t jobs = record_integer(loss, "jobs");
    if (awaited)
        output_fact_format("Waits for", "%s; use `nigh host remove` for one that is gone for good", awaited);
    output_fact_format("Last loss", "found at %s: %s%" PRId64 " submitted job%s gone",
                       format_timestamp(record_integer(loss, "found_at_usec")).text,
                       awaited || unheard ? "at least " : "", jobs, jobs == 1 ? " is" : "s are");
    if (!awaited)
        output_fact_format("Recovered", "%" PRId64 " of the attempts that hosts had made",
                           record_integer(loss, "attempts"));
    if (unheard)
        output_fact_format("Not heard", "%s; what ran there in the lost time may run again", unheard);
    if (record_integer(loss, "paused") > 0)
        output_fact_format("Paused", "%" PRId64 " queued, which may have run before the hosts' records begin",
                           record_integer(loss, "paused"));
}

static void print_status(const json_t *status) {
    output_fact("Host", record_text(status, "host"));
    output_fact("Fleet", record_text(status, "fleet"));
    if (record_text(status, "database"))
        output_fact_format("Database", "%s%s", record_text(status, "database"),
                           record_flag(status, "verified") ? ", with verified TLS" : "");
    if (!record_text(status, "host") || record_text(status, "error"))
        return;
    output_fact_format("Server", "PostgreSQL %s, with schema %" PRId64,
                       record_text(status, "server_version") ?: "", record_integer(status, "schema"));
    output_fact("Lease", format_duration(record_integer(status, "lease_usec")).text);
    output_fact("Dispatcher", record_text(status, "dispatcher") ?: "none just now");
    print_host_counts(json_object_get(status, "hosts"));
    output_fact("Held", record_text(status, "held"));
    if (json_is_object(json_object_get(status, "loss")))
        print_loss(json_object_get(status, "loss"));
}

static int show_status(Invocation *invocation) {
    json_auto_t *status = NULL;
    Error error;
    if (client_call(&invocation->client, "ShowFleet", NULL, &status, &error) < 0)
        return fail(&error);
    const char *problem = record_text(status, "host") ? record_text(status, "error")
                                                      : "this host is in no fleet; see `nigh help fleet`";
    (invocation->json ? output_json : print_status)(status);
    if (!problem)
        return EXIT_SUCCESS;
    fflush(stdout);
    complain("%s", problem);
    return EXIT_FAILURE;
}

#define DATABASE_OPTIONS                                                                                     \
    {"password-file", "FILE", "with the owner's password; - is standard input"},                             \
        {"ca", "FILE", "the authority that vouches for the server, in PEM"},                                 \
        {"role", "NAME", "a role for the host, if the owner cannot make one"}, {                             \
        "role-password-file", "FILE", "with that role's password"                                            \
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

const Command fleet_leave_command = {
    .name = "fleet leave",
    .arguments = "[--force]",
    .summary = "Take this host out of its fleet",
    .details = "Its local jobs go on. It refuses while the host has jobs of the fleet's, so\n"
               "drain it first. Only root may do this.\n",
    .options = OPTIONS({"force", NULL, "kill those jobs, and leave even if the database is gone"}),
    .examples = "nigh host drain birch\n"
                "nigh fleet leave\n",
    .run = leave,
};

const Command fleet_status_command = {
    .name = "fleet status",
    .arguments = "[OPTION...]",
    .summary = "Show the fleet's database, its dispatcher and any hold",
    .details = "It fails if this host is in no fleet, or cannot reach the database.\n",
    .examples = "nigh fleet status\n"
                "nigh fleet status --json | jq .held\n",
    .run = show_status,
};
