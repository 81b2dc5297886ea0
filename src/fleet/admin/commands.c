#include "fleet/admin/commands.h"

#include <getopt.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "api/client.h"
#include "base/text.h"
#include "fleet/admin/credentials.h"
#include "fleet/admin/unit.h"
#include "fleet/admin/unprivileged.h"
#include "fleet/url.h"
#include "format/invitation.h"
#include "format/output.h"
#include "format/units.h"

#define LEASE_USEC (30 * USEC_PER_SEC)
#define LEASE_MIN_USEC USEC_PER_SEC
#define LEASE_MAX_USEC USEC_PER_HOUR

/* nigh has read these once already, and has their help. */
typedef struct Options {
    const char *word, *host, *lease, *ca, *url, *password_file, *role, *role_password_file;
    bool json;
} Options;

typedef struct Admin {
    Options options;
    Client client;
    char *account; /* the agent's fleet-user, if root is to become one that is not the usual */
    char *joined;  /* the name that this host has in a fleet, or NULL */
    Unprivileged child;
} Admin;

static void admin_clear(Admin *self) {
    unprivileged_stop(&self->child);
    client_clear(&self->client);
    free(self->account);
    free(self->joined);
}

static int admin_open(Admin *self, Error *error) {
    json_auto_t *reply = NULL;
    int r = client_call(&self->client, "ReadMembership", NULL, &reply, error);
    if (r < 0 || (r = json_get_bytes(reply, "host", &self->joined, error)) < 0 ||
        (geteuid() == 0 && (r = json_get_bytes(reply, "fleet_user", &self->account, error)) < 0))
        return r;
    return unprivileged_start(&self->child, self->account, self->client.socket, error);
}

static int check_unjoined(const Admin *self, Error *error) {
    return self->joined
               ? error_set(error, EEXIST, "this host is in a fleet already, as %s; see `nigh fleet status`",
                           self->joined)
               : 0;
}

static json_t *request_for(const char *url, const Membership *membership) {
    json_t *request = must(json_pack("{s:s*,s:s*}", "host", membership->host, "fleet", membership->fleet));
    json_object_set_new(request, "url", json_string_nocheck(url));
    if (membership->authority)
        json_object_set_new(request, "authority", json_string_nocheck(membership->authority));
    return request;
}

static int take_password(char **url, const json_t *reply, Error *error) {
    CLEANUP(freep) char *password = NULL;
    int r = json_get_bytes(reply, "password", &password, error);
    if (r > 0)
        url_set(url, "password", password);
    return r;
}

/* Gives the guest its role, by step_create() or step_invite(). Its URL is still the owner's. */
static int give_role(Admin *self, Step step, json_t *request, Membership *guest, Error *error) {
    const Options *options = &self->options;
    url_set(&guest->url, "password", NULL);
    int r;
    if (options->role) {
        url_set(&guest->url, "user", options->role);
        json_put_bytes(request, "role", options->role);
        if ((r = add_password(&guest->url, options->role_password_file, error)) < 0)
            return r;
    }
    json_auto_t *reply = NULL;
    CLEANUP(freep) char *role = NULL;
    free(TAKE(guest->fleet));
    if ((r = unprivileged_run(&self->child, step, request, &reply, error)) < 0 ||
        (r = json_get_bytes(reply, "fleet", &guest->fleet, error)) < 0 ||
        (r = json_get_bytes(reply, "role", &role, error)) < 0)
        return r;
    url_set(&guest->url, "user", role);
    return take_password(&guest->url, reply, error);
}

static int accept_invitation(Admin *self, Membership *membership, Error *error) {
    json_auto_t *request = request_for(membership->url, membership), *reply = NULL;
    int r = unprivileged_run(&self->child, step_accept, request, &reply, error);
    return r < 0 ? r : take_password(&membership->url, reply, error);
}

static int store(Admin *self, const Membership *membership, Error *error) {
    json_auto_t *request = must(json_pack("{s:o}", "membership", membership_to_json(membership)));
    return client_call(&self->client, "StoreMembership", request, NULL, error);
}

static bool shares_nothing(Admin *self) {
    json_auto_t *request = must(json_object()), *fleet = NULL;
    return client_call(&self->client, "ShowFleet", request, &fleet, &(Error){}) >= 0 &&
           json_array_size(json_object_get(fleet, "shared_directories")) == 0;
}

static void report_joined(Admin *self, const Membership *membership) {
    CLEANUP(freep) char *left = unit_start(self->client.socket, self->account);
    CLEANUP(freep) char *database = url_describe(membership->url);
    json_auto_t *result = must(json_pack("{s:s,s:s}", "fleet", membership->fleet, "host", membership->host));
    json_put_bytes(result, "database", database);
    json_put_bytes(result, "left_to_run", left);
    if (self->options.json) {
        output_json(result);
        return;
    }
    CLEANUP(freep) char *shown = text_printable(database);
    printf("This host has joined the fleet as %s. Its database is %s.\n", membership->host, shown);
    if (left)
        printf("It takes part while this runs:\n  %s\n", left);
    if (shares_nothing(self))
        puts("Jobs stay on this host until its nighd.conf names the directories that all hosts share, as\n"
             "`shared-directories = /home` does under [agent]. Run `nigh reload` after adding that.");
}

static int read_own_name(const char *given, char **ret, Error *error) {
    struct utsname system;
    uname(&system);
    *strchrnul(system.nodename, '.') = '\0';
    return parse_host_name(given ?: system.nodename, ret, error);
}

static int read_lease(const char *text, usec_t *ret, Error *error) {
    if (text && parse_duration(text, ret, error) < 0)
        return error_prefix(error, -EINVAL, "--lease");
    return *ret < LEASE_MIN_USEC || *ret > LEASE_MAX_USEC
               ? error_set(error, EINVAL, "--lease must be from %s to %s",
                           format_duration(LEASE_MIN_USEC).text, format_duration(LEASE_MAX_USEC).text)
               : 0;
}

static int run_init(Admin *self, Error *error) {
    const Options *options = &self->options;
    CLEANUP(membership_clear) Membership own = {};
    usec_t lease_usec = LEASE_USEC;
    int r;
    if ((r = check_unjoined(self, error)) < 0 || (r = read_own_name(options->host, &own.host, error)) < 0 ||
        (r = read_lease(options->lease, &lease_usec, error)) < 0 ||
        (r = read_url(options->word, options->ca, &own.owner_url, &own.authority, error)) < 0 ||
        (r = add_password(&own.owner_url, options->password_file, error)) < 0)
        return r;
    if (getentropy(own.key.bytes, sizeof(own.key.bytes)) < 0)
        return error_errno(error, -errno, "cannot make a key");
    own.url = string_copy(own.owner_url);
    json_auto_t *request = request_for(own.owner_url, &own);
    json_object_set_new(request, "lease_usec", json_integer(lease_usec));
    if ((r = give_role(self, step_create, request, &own, error)) < 0)
        return r;
    if ((r = accept_invitation(self, &own, error)) < 0 || (r = store(self, &own, error)) < 0) {
        /* Nobody has its key, and it would stand in the way of the next try. */
        json_auto_t *undoing = request_for(own.owner_url, &own);
        unprivileged_run(&self->child, step_undo_create, undoing, NULL, &(Error){});
        return r;
    }
    report_joined(self, &own);
    return 0;
}

static int read_membership(Admin *self, Membership *ret, Error *error) {
    json_auto_t *request = must(json_pack("{s:b}", "secrets", true)), *reply = NULL;
    if (!self->joined)
        return error_set(error, ENOENT, "this host is in no fleet; start one with `nigh fleet init`");
    int r = client_call(&self->client, "ReadMembership", request, &reply, error);
    return r < 0 ? r : membership_read(json_object_get(reply, "membership"), ret, error);
}

static int choose_owner(const Options *options, Membership *own, Error *error) {
    if (!options->url && !own->owner_url)
        return error_set(error, EPERM,
                         "only the host that ran `nigh fleet init` knows the database's owner; invite from "
                         "there, or give the owner's URL with --url");
    CLEANUP(freep) char *known = TAKE(own->owner_url);
    int r = read_url(options->url ?: known, options->ca, &own->owner_url, &own->authority, error);
    if (r < 0)
        return r;
    CLEANUP(freep) char *user = url_get(own->owner_url, "user"), *given = url_get(own->owner_url, "password");
    CLEANUP(freep) char *known_user = known ? url_get(known, "user") : NULL;
    if (!given && known_user && streq(user, known_user)) {
        CLEANUP(freep) char *password = url_get(known, "password");
        url_set(&own->owner_url, "password", password);
    }
    return options->url || options->password_file
               ? add_password(&own->owner_url, options->password_file, error)
               : 0;
}

static void print_invitation(const Options *options, const Membership *guest) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        fchmod(STDOUT_FILENO, status.st_mode & S_IRWXU);
    CLEANUP(freep) char *text = invitation_print(guest);
    json_auto_t *result = must(json_pack("{s:s,s:s}", "host", guest->host, "invitation", text));
    if (options->json)
        output_json(result);
    else
        fputs(text, stdout);
    CLEANUP(PQconninfoFreep) PQconninfoOption *parsed = must(PQconninfoParse(guest->url, NULL));
    if (url_is_local(parsed))
        complain("the database's address works only on this machine; for another, invite again with --url");
    if (isatty(STDOUT_FILENO))
        complain("this is a secret; give it to `nigh fleet join` on %s, and keep no copy", guest->host);
}

static int run_invite(Admin *self, Error *error) {
    CLEANUP(membership_clear) Membership own = {}, guest = {};
    int r;
    if ((r = parse_host_name(self->options.word, &guest.host, error)) < 0 ||
        (r = read_membership(self, &own, error)) < 0 || (r = choose_owner(&self->options, &own, error)) < 0)
        return r;
    if (streq(guest.host, own.host))
        return error_set(error, EEXIST, "%s is this host's own name", own.host);
    guest.fleet = string_copy(own.fleet);
    guest.url = string_copy(own.owner_url);
    guest.authority = string_copy(own.authority);
    guest.key = own.key;
    json_auto_t *request = request_for(own.owner_url, &guest);
    if ((r = give_role(self, step_invite, request, &guest, error)) < 0)
        return r;
    print_invitation(&self->options, &guest);
    return 0;
}

static int run_join(Admin *self, Error *error) {
    const char *path = self->options.word;
    CLEANUP(freep) char *bytes = NULL;
    CLEANUP(membership_clear) Membership own = {};
    size_t size = 0;
    int r = check_unjoined(self, error);
    if (r < 0 || (r = read_given_file(path, &bytes, &size, error)) < 0)
        return r;
    if ((r = invitation_parse(bytes, size, &own, error)) < 0)
        return error_prefix(error, r, "%s", streq(path, "-") ? "standard input" : path);
    r = accept_invitation(self, &own, error);
    if (r == -ENOTCONN && strstr(error->message, "password authentication failed"))
        return error_set(
            error, EPERM,
            "the database refuses the password in the invitation for %s, so that has been used or "
            "replaced; each machine needs a new one from `nigh fleet invite`",
            own.host);
    if (r < 0)
        return r;
    if ((r = store(self, &own, error)) < 0)
        return error_prefix(error, r, "the invitation is used up, and was not stored");
    report_joined(self, &own);
    return 0;
}

static int read_options(int argc, char **argv, Options *ret) {
    static const struct option known[] = {
        {"host", required_argument},
        {"lease", required_argument},
        {"ca", required_argument},
        {"url", required_argument},
        {"password-file", required_argument},
        {"role", required_argument},
        {"role-password-file", required_argument},
        {"json", no_argument},
        {},
    };
    const char **values[] = {&ret->host,
                             &ret->lease,
                             &ret->ca,
                             &ret->url,
                             &ret->password_file,
                             &ret->role,
                             &ret->role_password_file};
    int key, index = 0;
    while ((key = getopt_long(argc, argv, ":", known, &index)) == 0) {
        if ((size_t)index < COUNT_OF(values))
            *values[index] = optarg;
        else
            ret->json = true;
    }
    ret->word = argv[optind];
    return key == -1 && argc - optind == 1 ? 0 : -EINVAL;
}

int admin_main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(Admin *self, Error *error);
    } commands[] = {{"init", run_init}, {"invite", run_invite}, {"join", run_join}};
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(admin_clear) Admin self = {};
    Error error = {};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!streq(argv[0], commands[i].name) || read_options(argc, argv, &self.options) < 0)
            continue;
        if (self.options.role_password_file && !self.options.role)
            return refuse("--role-password-file goes with --role");
        return admin_open(&self, &error) < 0 || commands[i].run(&self, &error) < 0
                   ? fail(&error)
                   : output_finish(EXIT_SUCCESS);
    }
    return refuse("nigh-fleet takes no such arguments; see `nigh help fleet`");
}
