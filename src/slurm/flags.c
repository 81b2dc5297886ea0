#include "slurm/flags.h"

#include <getopt.h>

#include "format/units.h"
#include "slurm/command.h"

#define FLAGS_MAX 160
#define LONG_BASE 256 /* getopt's value for the first flag without a letter */

static const Flag common[] = {
    {"help", 0, NULL, FLAG_HELP, "print this"},
    {"usage", 0, NULL, FLAG_HELP},
    {"version", 'V', NULL, FLAG_VERSION, "print the release of Slurm that is followed"},
    {"verbose", 'v', NULL, FLAG_IGNORED},
    {},
};

typedef struct Tables {
    const Flag *flags[FLAGS_MAX];
    size_t count;
    struct option options[FLAGS_MAX + 1];
    char letters[3 * FLAGS_MAX + 3];
} Tables;

void given_clear(Given *given) {
    for (int key = 0; key < FLAG_KEYS_MAX; key++)
        given_set(given, key, NULL);
    strv_clear(&given->words);
}

void given_set(Given *given, int key, const char *value) {
    CLEANUP(freep) char *earlier = given->values[key];
    given->values[key] = string_copy(value);
}

static void tables_add(Tables *tables, const Flag *flag) {
    for (; flag && flag->name; flag++) {
        if (tables->count == FLAGS_MAX)
            abort();
        int takes = !flag->value                     ? no_argument
                    : *flag->value == VALUE_OPTIONAL ? optional_argument
                                                     : required_argument;
        tables->options[tables->count] =
            (struct option){flag->name, takes, NULL, flag->letter ?: LONG_BASE + (int)tables->count};
        tables->flags[tables->count++] = flag;
        if (flag->letter)
            sprintf(strchr(tables->letters, '\0'), "%c%.*s", flag->letter, takes, "::");
    }
}

static const Flag *tables_find(const Tables *tables, int value) {
    for (size_t i = 0; i < tables->count; i++)
        if (tables->options[i].val == value)
            return tables->flags[i];
    return NULL;
}

static void print_help(const Syntax *syntax, const Tables *tables) {
    printf("Usage: %s\n\nThis is nigh's %s, which speaks to nigh's agent; see docs/slurm.md.\n\n",
           syntax->usage, program_invocation_short_name);
    for (size_t i = 0; i < tables->count; i++) {
        const Flag *flag = tables->flags[i];
        if (!flag->help || flag->key == FLAG_REFUSED)
            continue;
        CLEANUP(freep)
        char *form =
            string_format("%s%s%s", flag->name, flag->value && *flag->value != VALUE_OPTIONAL ? "=" : "",
                          flag->value ?: "");
        printf("  %s --%-24s %s\n", flag->letter ? (char[]){'-', flag->letter, ',', '\0'} : "   ", form,
               flag->help);
    }
}

static int explain_unknown(const Tables *tables, const char *word, Error *error) {
    const Flag *known = tables_find(tables, optopt);
    if (known)
        return error_set(error, EINVAL, "option '--%s' takes no value", known->name);
    if (optopt)
        return error_set(error, EINVAL, "invalid option -- '%c'", optopt);
    size_t matches = 0;
    for (size_t i = 0; i < tables->count; i++)
        matches += strncmp(tables->flags[i]->name, word + 2, strcspn(word + 2, "=")) == 0;
    return error_set(error, EINVAL, "%s option '%s'", matches > 1 ? "ambiguous" : "unrecognized",
                     format_excerpt(word).text);
}

static void store(Given *given, const Flag *flag, const char *value) {
    bool joins = given->values[flag->key] && flag->value && strstr(flag->value, VALUE_LIST);
    CLEANUP(freep) char *joined = joins ? string_format("%s,%s", given->values[flag->key], value) : NULL;
    given_set(given, flag->key, joined ?: value);
}

int flags_parse(const Syntax *syntax, char *const *arguments, Given *given, Error *error) {
    Tables tables = {.letters = {syntax->word_ends_options ? '+' : '-', ':'}};
    tables_add(&tables, syntax->tables[0]);
    tables_add(&tables, syntax->tables[1]);
    tables_add(&tables, common);
    CLEANUP(strv_clear) Strv argv = {};
    strv_push(&argv, "");
    for (; arguments && *arguments; arguments++)
        strv_push(&argv, *arguments);

    optind = 0;
    for (int value;
         (value = getopt_long((int)argv.count, argv.items, tables.letters, tables.options, NULL)) >= 0;) {
        const Flag *flag = tables_find(&tables, value == ':' ? optopt : value);
        if (value == 1)
            strv_push(&given->words, optarg);
        else if (!flag)
            return explain_unknown(&tables, argv.items[optind - 1], error);
        else if (value == ':')
            return error_set(error, EINVAL, "option '--%s' requires an argument", flag->name);
        else if (flag->key == FLAG_REFUSED && !(optarg && !*optarg))
            return error_set(error, ENOTSUP, "--%s is not supported: %s", flag->name, flag->help);
        else if (flag->key == FLAG_HELP)
            return print_help(syntax, &tables), 1;
        else if (flag->key == FLAG_VERSION)
            return puts("slurm " SLURM_RELEASE), 1;
        else if (flag->key >= 0)
            store(given, flag, optarg ?: "");
    }
    for (size_t i = (size_t)optind; i < argv.count; i++)
        strv_push(&given->words, argv.items[i]);
    return 0;
}

const Flag *flags_find(const Syntax *syntax, int key) {
    for (size_t i = 0; i < COUNT_OF(syntax->tables); i++)
        for (const Flag *flag = syntax->tables[i]; flag && flag->name; flag++)
            if (flag->key == key)
                return flag;
    return NULL;
}

Strv list_split(const char *list) {
    Strv items = {};
    CLEANUP(freep) char *copy = string_copy(list);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        if (*item)
            strv_push(&items, item);
    return items;
}

bool list_has(const char *list, const char *item) {
    CLEANUP(strv_clear) Strv items = list_split(list);
    for (size_t i = 0; item && i < items.count; i++)
        if (streq(items.items[i], item))
            return true;
    return false;
}
