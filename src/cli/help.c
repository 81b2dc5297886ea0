#include "cli/command.h"
#include "format/output.h"

static void print_option(const Option *option) {
    char letter[] = {'-', option->letter, ',', ' ', '\0'};
    CLEANUP(freep)
    char *usage = string_format("%s--%s %s", option->letter ? letter : "", option->name, option->value ?: "");
    printf("  %-18s %s\n", usage, option->help);
}

static void print_options(const Option *options) {
    for (; options && options->name; options++)
        print_option(options);
}

static void print_examples(const char *lines) {
    puts("\nExamples:");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        printf("  %.*s\n", (int)(end - lines), lines);
}

static void print_command(const Command *command) {
    printf("Usage: nigh %s %s\n\n%s.\n%s\nOptions:\n", command->name, command->arguments, command->summary,
           command->details ?: "");
    print_options(command->options);
    for (size_t i = 0; command->takes_job && spec_option(i); i++)
        if (!command_refusal(command, spec_option(i)))
            print_option(&(Option){spec_option(i)->name, spec_option(i)->value, spec_option(i)->help});
    print_options(global_options);
    print_examples(command->examples);
}

static void print_group(const char *group) {
    const Command *command;
    for (size_t i = 0, printed = 0; (command = command_at(i)); i++)
        if (command_in_group(command, group)) {
            if (printed++ > 0)
                putchar('\n');
            print_command(command);
        }
}

static void print_summaries(const CommandSection *section) {
    printf("%s:\n", section->title);
    for (const Command *const *command = section->commands; *command; command++)
        printf("  %-18s %s\n", (*command)->name, (*command)->summary);
}

/* On one line, as in "pool list, account set|list". */
static void print_names(const CommandSection *section) {
    printf("  %-18s %s", section->title, section->commands[0]->name);
    for (const Command *const *command = section->commands + 1; *command; command++) {
        const char *name = (*command)->name;
        size_t first_word = strcspn(name, " ") + 1;
        if (strncmp(name, command[-1]->name, first_word) == 0)
            printf("|%s", name + first_word);
        else
            printf(", %s", name);
    }
    putchar('\n');
}

static void print_program(void) {
    puts("Usage: nigh COMMAND [OPTION...] [ARGUMENT...]\n\n"
         "Queue and run jobs. Those whose results are needed soonest go first.\n");
    print_summaries(&command_sections[0]);
    puts("\nOther commands, which `nigh help --all` describes:");
    for (const CommandSection *section = command_sections + 1; section->title; section++)
        print_names(section);
    puts("\nOptions:");
    print_options(global_options);
    print_examples("id=$(nigh submit --for alice -- make report.pdf)  # queue a job for alice\n"
                   "nigh context set alice proximity=in               # she needs it now\n"
                   "nigh wait $id && nigh logs $id                    # wait, then read its output\n"
                   "nigh help submit                                  # options and more examples\n");
}

static int print_all_commands(void) {
    for (const CommandSection *section = command_sections; section->title; section++) {
        if (section != command_sections)
            putchar('\n');
        print_summaries(section);
    }
    return EXIT_SUCCESS;
}

int help_print(Invocation *invocation) {
    if (invocation->command && invocation->command->external)
        return invocation->command->run(invocation);
    if (invocation->command)
        print_command(invocation->command);
    else if (invocation->group)
        print_group(invocation->group);
    else
        print_program();
    return EXIT_SUCCESS;
}

static int help(Invocation *invocation) {
    if (invocation_option(invocation, "all"))
        return invocation->words.count > 0 ? refuse("give a command or --all, not both")
                                           : print_all_commands();
    CLEANUP(invocation_clear) Invocation topic = {.spec = SPEC_INIT, .help = true};
    Error error;
    for (size_t i = 0; i < invocation->words.count; i++)
        if (topic.command)
            strv_push(&topic.words, invocation->words.items[i]);
        else if (invocation_name_command(&topic, invocation->words.items[i], &error) < 0)
            return refuse("%s", error.message);
    return help_print(&topic);
}

const Command help_command = {
    .name = "help",
    .arguments = "[COMMAND | --all]",
    .summary = "Explain a command, with examples",
    .options = OPTIONS({"all", NULL, "list every command, with what it does", 'a'}),
    .examples = "nigh help context set\n"
                "nigh help --all\n",
    .max_words = 2,
    .run = help,
};
