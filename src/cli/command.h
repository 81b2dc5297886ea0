/* A command of `nigh`, and one use of it. To add one, define its Command and list it in commands.c. */
#pragma once

#include "api/client.h"
#include "format/spec.h"

#define WORDS_ANY SIZE_MAX
#define COMMAND_OPTIONS_MAX 16
#define SECTION_COMMANDS_MAX 16

typedef struct Option {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;
    char letter;
} Option;

/* Not an array in each Command: the loader copies every page that holds a pointer, at each start. */
#define OPTIONS(...) ((const Option[]){__VA_ARGS__, {}})

typedef struct Invocation Invocation;

typedef struct Command {
    const char *name;      /* one word, or two */
    const char *arguments; /* as --help shows them */
    const char *summary;
    const char *details, *examples; /* whole lines */
    const Option *options;          /* from OPTIONS(), or NULL; at most COMMAND_OPTIONS_MAX */
    size_t min_words, max_words;
    bool takes_job;     /* it has a job's options, which a word past max_words ends */
    bool takes_service; /* and those that only a service has */
    /* Why it does not take one of a job's options, as words to follow the option's name; NULL if it does. */
    const char *(*refuses)(const SpecOption *option);
    bool skips_services;                /* its selectors match none */
    bool external;                      /* another program has its help, and reads its arguments */
    int (*run)(Invocation *invocation); /* returns the exit status */
} Command;

struct Invocation {
    const Command *command;
    const char *group; /* the first word of a two-word command, once it has been seen */
    const char *values[COMMAND_OPTIONS_MAX];
    Strv repeats[COMMAND_OPTIONS_MAX];
    Strv words; /* the arguments that are not options */
    Spec spec;
    Strv job_options; /* the names of those that were given */
    bool json, help, version;
    Client client;
};

/* The commands for one task. */
typedef struct CommandSection {
    const char *title;
    const Command *commands[SECTION_COMMANDS_MAX]; /* up to a NULL */
} CommandSection;

/* Each ends in an empty entry. The first section has the everyday commands. */
extern const CommandSection command_sections[];
extern const Option global_options[];

extern const Command submit_command, run_command, context_set_command, context_show_command, list_command,
    show_command, logs_command, result_command, wait_command, pause_command, resume_command, cancel_command,
    status_command, reload_command, drain_command, shutdown_command, doctor_command, sim_command,
    plan_command, why_command, trace_command, policy_list_command, policy_show_command, policy_check_command,
    policy_use_command, help_command;
extern const Command set_command, rerun_command, clean_command;
extern const Command events_command, top_command;
extern const Command template_add_command, template_start_command, template_list_command,
    template_show_command, template_remove_command, trigger_add_command, trigger_list_command,
    trigger_remove_command;
extern const Command service_add_command, service_list_command, service_show_command, service_restart_command,
    service_remove_command;
extern const Command context_history_command;
extern const Command calendar_command;
extern const Command adopt_command, release_command, units_command;
extern const Command workflow_submit_command, workflow_show_command, workflow_wait_command,
    workflow_cancel_command;
extern const Command web_command;
extern const Command backup_command;
extern const Command fleet_init_command, fleet_invite_command, fleet_join_command, fleet_leave_command,
    fleet_status_command, host_list_command, host_drain_command, host_remove_command;
extern const Command bill_command, queue_command;
extern const Command pool_list_command, resource_list_command, account_set_command, account_list_command;
extern const Command token_create_command, token_list_command, token_revoke_command;

/* Executes the program beside this one that is named after the command's first word: nigh-policy for
 * `policy use`. Returns the exit status if it cannot. */
int command_execute(Invocation *invocation);

/* NULL past the last. */
const Command *command_at(size_t index);
bool command_in_group(const Command *command, const char *group);
/* As its `refuses`, but for the options of a service too. */
const char *command_refusal(const Command *command, const SpecOption *option);

/* Reads the arguments, without the program's name. The command stays NULL if they name none. */
int invocation_parse(Invocation *invocation, char **arguments, Error *error);
/* Takes a word as the next one of the command's name. */
int invocation_name_command(Invocation *invocation, const char *word, Error *error);
void invocation_clear(Invocation *invocation);

/* One of the command's own options: its value, "" for a flag, or NULL if it was not given. */
const char *invocation_option(const Invocation *invocation, const char *name);
/* Every value that such an option was given, in order. */
const Strv *invocation_repeats(const Invocation *invocation, const char *name);
/* For the command or the group that has been named, or else for the program. Returns the exit status. */
int help_print(Invocation *invocation);
