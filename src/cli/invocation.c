/* Reads the command line. getopt_long() would take abbreviations, which any new option could break. */
#include <assert.h>

#include "base/suggest.h"
#include "cli/command.h"
#include "format/units.h"

enum {
    GLOBAL_JSON,
    GLOBAL_SOCKET,
    GLOBAL_HELP,
    GLOBAL_VERSION
};

const Option global_options[] = {
    [GLOBAL_JSON] = {"json", NULL, "print JSON"},
    [GLOBAL_SOCKET] = {"socket", "PATH", "the agent's socket (default: $NIGH_SOCKET)"},
    [GLOBAL_HELP] = {"help", NULL, "print this help", 'h'},
    [GLOBAL_VERSION] = {"version", NULL, "print the version", 'V'},
    {},
};

void invocation_clear(Invocation *invocation) {
    strv_clear(&invocation->words);
    for (size_t i = 0; i < COMMAND_OPTIONS_MAX; i++)
        strv_clear(&invocation->repeats[i]);
    spec_clear(&invocation->spec);
    strv_clear(&invocation->job_options);
    client_clear(&invocation->client);
}

int invocation_name_command(Invocation *invocation, const char *word, Error *error) {
    const char *group = invocation->group;
    CLEANUP(freep) char *name = group ? string_format("%s %s", group, word) : string_copy(word);
    Suggestion suggestion = {.typed = word};
    const Command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (streq(command->name, name)) {
            invocation->command = command;
            return 0;
        }
        if (!group && command_in_group(command, word)) {
            invocation->group = word;
            return 0;
        }
        if (!group || command_in_group(command, group))
            suggestion_offer(&suggestion, command->name + (group ? strlen(group) + 1 : 0));
    }
    if (suggestion.best)
        return error_set(error, EINVAL, "unknown command \"%s\"; did you mean \"%s%s%s\"?",
                         format_excerpt(name).text, group ?: "", group ? " " : "", suggestion.best);
    return error_set(error, EINVAL, "unknown command \"%s\"; `nigh --help` lists the commands",
                     format_excerpt(name).text);
}

/* `typed` is --name or -l. */
static bool is_option(const char *typed, const Option *option) {
    return typed[1] == '-' ? streq(typed + 2, option->name) : typed[1] == option->letter && typed[2] == '\0';
}

static bool try_option(const char *typed, const Option *option, Suggestion *suggestion) {
    suggestion_offer(suggestion, option->name);
    return is_option(typed, option);
}

typedef struct Match {
    enum {
        MATCH_GLOBAL,
        MATCH_COMMAND,
        MATCH_JOB
    } owner;
    size_t index;
    Option option;
} Match;

static int match_option(const Command *command, const char *typed, Match *ret, Error *error) {
    Suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    Match match = {};
    for (size_t i = 0; global_options[i].name; i++)
        if (try_option(typed, &global_options[i], &suggestion))
            match = (Match){MATCH_GLOBAL, i, global_options[i]};
    for (size_t i = 0; command && command->options && command->options[i].name; i++) {
        assert(i < COMMAND_OPTIONS_MAX);
        if (try_option(typed, &command->options[i], &suggestion))
            match = (Match){MATCH_COMMAND, i, command->options[i]};
    }
    for (size_t i = 0; command && command->takes_job && spec_option(i); i++) {
        Option option = {spec_option(i)->name, spec_option(i)->value};
        const char *refusal = command_refusal(command, spec_option(i));
        if (refusal && is_option(typed, &option))
            return error_set(error, EINVAL, "%s %s", typed, refusal);
        if (!refusal && try_option(typed, &option, &suggestion))
            match = (Match){MATCH_JOB, i, option};
    }
    if (match.option.name) {
        *ret = match;
        return 0;
    }
    if (suggestion.best)
        return error_set(error, EINVAL, "unknown option %s; did you mean --%s?", format_excerpt(typed).text,
                         suggestion.best);
    if (!command)
        return error_set(error, EINVAL, "unknown option %s; a command's own options go after its name",
                         format_excerpt(typed).text);
    return error_set(error, EINVAL, "unknown option %s; `nigh help %s` lists the options",
                     format_excerpt(typed).text, command->name);
}

static void set_global(Invocation *invocation, size_t index, const char *value) {
    invocation->json |= index == GLOBAL_JSON;
    invocation->help |= index == GLOBAL_HELP;
    invocation->version |= index == GLOBAL_VERSION;
    if (index == GLOBAL_SOCKET) {
        free(invocation->client.socket);
        invocation->client.socket = string_copy(value);
    }
}

/* Returns how many more arguments it took. */
static int read_option(Invocation *invocation, char **arguments, Error *error) {
    const char *equals = strchrnul(arguments[0], '='), *value = *equals ? equals + 1 : NULL;
    CLEANUP(freep) char *typed = must(strndup(arguments[0], (size_t)(equals - arguments[0])));
    Match match;
    if (match_option(invocation->command, typed, &match, error) < 0)
        return -EINVAL;

    /* In `--for -- make` the value was forgotten, or came from an empty variable. */
    bool takes_next = match.option.value && !value && arguments[1] && strncmp(arguments[1], "--", 2) != 0;
    if (takes_next)
        value = arguments[1];
    if (match.option.value && (!value || *value == '\0'))
        return error_set(error, EINVAL, "%s needs a value: %s %s", typed, typed, match.option.value);
    if (match.owner == MATCH_JOB) {
        strv_push(&invocation->job_options, match.option.name);
        return spec_set_option(&invocation->spec, match.option.name, value, error) < 0 ? -EINVAL : takes_next;
    }
    if (!match.option.value && value)
        return error_set(error, EINVAL, "%s takes no value", typed);
    if (match.owner == MATCH_GLOBAL)
        set_global(invocation, match.index, value);
    else
        invocation->values[match.index] = value ?: "";
    if (match.owner == MATCH_COMMAND && value)
        strv_push(&invocation->repeats[match.index], value);
    return takes_next;
}

static bool is_passed_on(const Invocation *invocation, const char *argument) {
    bool own = streq(argument, "--socket") || strncmp(argument, "--socket=", strlen("--socket=")) == 0 ||
               streq(argument, "--version") || streq(argument, "-V");
    return invocation->command && invocation->command->external && !own;
}

int invocation_parse(Invocation *invocation, char **arguments, Error *error) {
    for (bool options = true; *arguments; arguments++) {
        const char *argument = *arguments;
        int r = 0;
        if (is_passed_on(invocation, argument)) {
            strv_push(&invocation->words, argument);
            options &= !streq(argument, "--");
        } else if (options && streq(argument, "--")) {
            options = false;
        } else if (options && argument[0] == '-' && argument[1] != '\0') {
            r = read_option(invocation, arguments, error);
            arguments += r > 0;
        } else if (!invocation->command) {
            r = invocation_name_command(invocation, argument, error);
        } else {
            const Command *command = invocation->command;
            bool of_job = command->takes_job && (!options || invocation->words.count == command->max_words);
            strv_push(of_job ? &invocation->spec.argv : &invocation->words, argument);
            options &= !of_job;
        }
        if (r < 0)
            return r;
    }
    return 0;
}

const char *invocation_option(const Invocation *invocation, const char *name) {
    const Option *options = invocation->command->options;
    for (size_t i = 0; options && options[i].name; i++)
        if (streq(options[i].name, name))
            return invocation->values[i];
    return NULL;
}

const Strv *invocation_repeats(const Invocation *invocation, const char *name) {
    size_t i = 0;
    while (!streq(invocation->command->options[i].name, name))
        i++;
    return &invocation->repeats[i];
}
