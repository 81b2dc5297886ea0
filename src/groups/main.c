/* nigh-groups UID: prints the account's name, and on a second line its groups, the primary one first. It
 * prints nothing if there is no such account. The agent has it run, since the agent's sandbox reaches no
 * directory server and its loop may not wait for one. */
#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "base/error.h"
#include "base/memory.h"
#include "format/units.h"

int main(int argc, char **argv) {
    int64_t uid;
    if (argc != 2 || parse_integer(argv[1], 0, UINT32_MAX, &uid, &(Error){}) < 0) {
        fputs("only nighd runs nigh-groups\n", stderr);
        return EXIT_USAGE;
    }
    errno = 0;
    const struct passwd *account = getpwuid((uid_t)uid);
    if (!account)
        return errno == 0 || errno == ENOENT || errno == ESRCH ? EXIT_SUCCESS : EXIT_FAILURE;
    printf("%s\n%u", account->pw_name, account->pw_gid);
    static gid_t groups[NGROUPS_MAX + 1];
    int count = COUNT_OF(groups);
    if (getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0)
        return EXIT_FAILURE;
    for (int i = 0; i < count; i++)
        printf(" %u", groups[i]);
    putchar('\n');
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
