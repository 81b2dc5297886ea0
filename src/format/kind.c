#include "format/kind.h"

#define KIND_PART_MAX 64

static bool runs_another(const char *program) {
    static const char *const launchers[] = {"sh",   "bash", "dash", "zsh", "env",  "python",  "perl", "ruby",
                                            "node", "java", "php",  "npm", "make", "Rscript", NULL};
    size_t length = strcspn(program, "0123456789");
    for (size_t i = 0; launchers[i]; i++)
        if (strlen(launchers[i]) == length && strncmp(launchers[i], program, length) == 0)
            return true;
    return false;
}

char *kind_of(const Spec *spec) {
    if (spec->kind || spec->argv.count == 0)
        return string_copy(spec->kind ?: "");
    const char *program = basename(spec->argv.items[0]);
    for (size_t i = 1; i < spec->argv.count && runs_another(program); i++) {
        const char *argument = spec->argv.items[i] + strspn(spec->argv.items[i], " \t\n");
        CLEANUP(freep) char *word = must(strndup(argument, strcspn(argument, " \t\n;")));
        if (*word && *word != '-' && !strchr(word, '='))
            return string_format("%.*s %.*s", KIND_PART_MAX, program, KIND_PART_MAX, basename(word));
    }
    return string_format("%.*s", KIND_PART_MAX, program);
}
