/* Options as Slurm's commands take them: by getopt's rules, so a long one may be abbreviated. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#define FLAG_KEYS_MAX 64

/* Besides a command's own keys, which count from 0. */
enum {
    FLAG_IGNORED = -1, /* it changes nothing for a job on one host */
    FLAG_REFUSED = -2, /* its help says why; with an empty value it asks for nothing, and passes */
    FLAG_HELP = -3,
    FLAG_VERSION = -4,
};

/* In a flag's `value`, to say more than that it takes one. */
#define VALUE_OPTIONAL '[' /* its first character */
#define VALUE_LIST "..."   /* its end: repeats are joined with commas */

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows read best in this order */
typedef struct Flag {
    const char *name;
    char letter;
    const char *value; /* what --help calls it; NULL if it takes none */
    int key;
    const char *help; /* NULL leaves it out of --help */
} Flag;

typedef struct Syntax {
    const char *usage;
    const Flag *tables[2];  /* each ends in an empty entry; the second may be NULL */
    bool word_ends_options; /* or else words and options may be mixed */
} Syntax;

typedef struct Given {
    char *values[FLAG_KEYS_MAX]; /* NULL if it was not given, and "" if it has no value */
    Strv words;
} Given;

void given_clear(Given *given);
/* NULL takes it away. */
void given_set(Given *given, int key, const char *value);

/* Reads the arguments, which end in NULL, over what has been given so far. 1 means that it has answered
 * --help or --version, and the command is done. */
int flags_parse(const Syntax *syntax, char *const *arguments, Given *given, Error *error);
/* The first that has this key, or NULL. */
const Flag *flags_find(const Syntax *syntax, int key);

/* The items between commas, without empty ones. NULL has none. */
Strv list_split(const char *list);
bool list_has(const char *list, const char *item);
