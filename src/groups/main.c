/* nigh-groups UID, or nigh-groups name=NAME: prints the account's name, on a second line its groups, the
 * primary one first, and on a third the uid that the name gives, if it gives one. It prints nothing if there
 * is no such account. The agent has it run, since the agent's sandbox reaches no directory server and its
 * loop may not wait for one. */
#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "base/error.h"
#include "base/memory.h"
#include "format/units.h"

#define BY_NAME "name="

/* After a lookup that gave nothing: whether there is no such account, or the name service has failed. */
static int status_of_miss(void) {
    return errno == 0 || errno == ENOENT || errno == ESRCH ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    int64_t uid = 0;
    bool by_name = argc == 2 && strncmp(argv[1], BY_NAME, strlen(BY_NAME)) == 0;
    if (argc != 2 || (!by_name && parse_integer(argv[1], 0, UINT32_MAX, &uid, &(Error){}) < 0)) {
        fputs("only nighd runs nigh-groups\n", stderr);
        return EXIT_USAGE;
    }
    errno = 0;
    const struct passwd *account = by_name ? getpwnam(argv[1] + strlen(BY_NAME)) : getpwuid((uid_t)uid);
    if (!account)
        return status_of_miss();
    CLEANUP(freep) char *name = string_copy(account->pw_name);
    gid_t gid = account->pw_gid;
    errno = 0;
    if (!by_name && !(account = getpwnam(name)) && status_of_miss() != EXIT_SUCCESS)
        return EXIT_FAILURE;
    uid = account ? (int64_t)account->pw_uid : -1;

    static gid_t groups[NGROUPS_MAX + 1];
    int count = COUNT_OF(groups);
    if (getgrouplist(name, gid, groups, &count) < 0)
        return EXIT_FAILURE;
    printf("%s\n%u", name, gid);
    for (int i = 0; i < count; i++)
        printf(" %u", groups[i]);
    putchar('\n');
    if (uid >= 0)
        printf("%u\n", (uid_t)uid);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
