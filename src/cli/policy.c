/* The policy commands. nigh-policy carries them out, since checking a policy takes the whole core. */
#include "cli/command.h"

const Command policy_list_command = {
    .name = "policy list",
    .arguments = "[OPTION...]",
    .summary = "List the installed policies, and mark the one in use",
    .examples = "nigh policy list\n",
    .run = command_execute,
};

const Command policy_show_command = {
    .name = "policy show",
    .arguments = "[NAME|FILE]",
    .summary = "Print a policy, by default the one in use",
    .examples = "nigh policy show\n"
                "nigh policy show context >night.conf\n",
    .max_words = 1,
    .run = command_execute,
};

const Command policy_check_command = {
    .name = "policy check",
    .arguments = "NAME|FILE",
    .summary = "Check a policy for errors, without using it",
    .examples = "nigh policy check night.conf\n",
    .min_words = 1,
    .max_words = 1,
    .run = command_execute,
};

const Command policy_use_command = {
    .name = "policy use",
    .arguments = "NAME|FILE",
    .summary = "Switch to another policy, keeping all jobs",
    .details = "The choice survives a restart, unless the agent is then given --policy or its\n"
               "configuration names another. Only root and the agent's own user may do this.\n",
    .examples = "nigh policy use fifo\n"
                "nigh policy use night.conf\n",
    .min_words = 1,
    .max_words = 1,
    .run = command_execute,
};
