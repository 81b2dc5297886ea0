/* Of sacctmgr, only what workflow tools ask before they name an account: which ones the user has. */
#include "slurm/command.h"
#include "slurm/flags.h"
#include "slurm/layout.h"
#include "slurm/reply.h"

#define WIDTH_DEFAULT 10
#define WIDTH_MAX 10000
#define USAGE "sacctmgr [OPTION...] list user|associations [USER] format=account[%WIDTH]"

enum {
    NO_HEADER,
    PARSABLE
};

static const Flag flags[] = {
    {"noheader", 'n', NULL, NO_HEADER, "leave out the heading"},
    {"parsable2", 'P', NULL, PARSABLE, "do not pad the names"},
    {"associations", 's', NULL, FLAG_IGNORED},
    {},
};

/* The column's width, or 0 if the words ask for anything else. */
static int read_question(const Strv *words) {
    static const char format[] = "format=account";
    if (words->count < 3 || !list_has("list,show", words->items[0]) ||
        !list_has("user,assoc,association,associations", words->items[1]))
        return 0;
    const char *last = words->items[words->count - 1];
    if (strncasecmp(last, format, strlen(format)) != 0 || strchr(last, ','))
        return 0;
    const char *width = strchr(last, '%');
    return width ? (int)CLAMP(labs(strtol(width + 1, NULL, 10)), 1, WIDTH_MAX) : WIDTH_DEFAULT;
}

int sacctmgr_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    Error error;
    int r = flags_parse(&(Syntax){USAGE, {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    int width = read_question(&given.words);
    if (width == 0)
        return say_error("only this is supported, and `nigh account` does the rest: %s", USAGE);
    json_auto_t *reply = NULL;
    if (client_call(client, "ListAccounts", NULL, &reply, &error) < 0)
        return say_failure(&error);
    if (!given.values[NO_HEADER])
        puts("Account");
    size_t i;
    json_t *account;
    json_array_foreach (json_object_get(reply, "accounts"), i, account) {
        if (number_at(account, "uid") != geteuid() || !text_at(account, "name"))
            continue;
        cell_print(text_at(account, "name"), given.values[PARSABLE] ? 0 : width, true, '+', stdout);
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
