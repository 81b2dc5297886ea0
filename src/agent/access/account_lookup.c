#include "agent/access/account_lookup.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/paths.h"

#define LOOKUP_USEC (20 * USEC_PER_SEC)

bool accounts_stamp_renew(AccountsStamp *stamp) {
    AccountsStamp before = *stamp;
    int64_t *next = stamp->values;
    for (const char *const *path = STRINGS("/etc/passwd", "/etc/group"); *path; path++) {
        struct stat status = {};
        stat(*path, &status);
        *next++ = (int64_t)status.st_ino;
        *next++ = status.st_size;
        *next++ = status.st_ctim.tv_sec;
        *next++ = status.st_ctim.tv_nsec;
    }
    return memcmp(stamp, &before, sizeof(before)) != 0;
}

static bool has_same_groups(const Identity *a, const Identity *b) {
    return a->group_count == b->group_count &&
           (a->group_count == 0 || memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

static void read_answer(AccountLookup *lookup) {
    CLEANUP(freep) char *name = NULL, *groups = NULL, *uid = NULL;
    Identity listed = {EVERY_USER, (gid_t)-1};
    rewind(lookup->output);
    if (getline(&name, &(size_t){0}, lookup->output) > 0 &&
        getline(&groups, &(size_t){0}, lookup->output) > 0)
        for (char *next = groups; *next && *next != '\n';) {
            GROW(listed.groups, listed.group_count);
            listed.groups[listed.group_count++] = (gid_t)strtoul(next, &next, 10);
            listed.gid = listed.groups[0];
            next += *next != '\0';
        }
    if (listed.group_count > 0 && getline(&uid, &(size_t){0}, lookup->output) > 0)
        listed.uid = (uid_t)strtoul(uid, NULL, 10);
    free(lookup->name);
    lookup->name = listed.group_count > 0 ? must(strndup(name, strcspn(name, "\n"))) : NULL;
    lookup->has_changed = !has_same_groups(&listed, &lookup->identity);
    free(lookup->identity.groups);
    lookup->identity = listed;
}

static void on_end(void *userdata, const AttemptEnd *end) {
    AccountLookup *lookup = userdata;
    bool succeeded = attempt_succeeded(end);
    if (succeeded)
        read_answer(lookup);
    fclose(TAKE(lookup->output));
    lookup->helper = NULL;
    lookup->done(lookup, succeeded);
}

int account_lookup_start(AccountLookup *lookup, Agent *agent, const char *name, uid_t uid) {
    int fd = memfd_create("groups", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    CLEANUP(fclosep) FILE *output = must(fdopen(fd, "r"));
    CLEANUP(freep) char *program = path_beside_program("nigh-groups");
    CLEANUP(freep) char *who = name ? string_format("name=%s", name) : string_format("%u", uid);
    /* The name service's libraries get what they would have got in the agent. */
    Origin origin = {{environ, 0}, "/", 077};
    while (environ[origin.environment.count])
        origin.environment.count++;
    int r = helper_start(agent,
                         &(HelperRequest){.identity = &(Identity){geteuid(), getegid()},
                                          .origin = &origin,
                                          .argv = {(char *[]){program, who, NULL}, 2},
                                          .stdio = (int[]){STDERR_FILENO, fd, STDERR_FILENO},
                                          .timeout_usec = LOOKUP_USEC,
                                          .done = on_end,
                                          .userdata = lookup,
                                          .is_bounded = true},
                         &lookup->helper);
    if (r >= 0)
        lookup->output = TAKE(output);
    return r;
}

void account_lookup_clear(AccountLookup *lookup) {
    fclosep(&lookup->output);
    free(lookup->name);
    free(lookup->identity.groups);
}
