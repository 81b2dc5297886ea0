#include "cli/slurm_script.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "format/directives.h"
#include "format/units.h"

#define HEAD_BYTES 16384

/* A version may follow the name, as in python3.11. */
static bool is_one_of(const char *path, const char *const *names) {
    const char *name = basename(path);
    size_t length = strcspn(name, "0123456789");
    while (*names && (strlen(*names) != length || strncmp(name, *names, length) != 0))
        names++;
    return *names;
}

static bool is_wrapper(const char *word) {
    return is_one_of(word, STRINGS("env", "nice", "ionice", "nohup", "time", "timeout", "stdbuf"));
}

static bool is_interpreter(const char *word) {
    return is_one_of(word, STRINGS("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "python", "perl",
                                   "Rscript", "julia"));
}

/* A wrapper's option, setting or amount, such as 10m. */
static bool is_for_wrapper(const char *word) {
    size_t digits = strspn(word, "0123456789.");
    return *word == '-' || strchr(word, '=') || (isdigit((unsigned char)*word) && strlen(word + digits) <= 1);
}

const char *slurm_script_word(const Spec *spec) {
    char **word = spec->argv.items;
    while (*word && is_wrapper(*word))
        for (word++; *word && is_for_wrapper(*word);)
            word++;
    if (!*word || !is_interpreter(*word))
        return *word ?: "";
    for (word++; *word && **word == '-'; word++) {
        if ((*word)[1] != '-' && strpbrk(*word, "cm"))
            return NULL;
        /* As in bash -euo pipefail. */
        word += word[1] && (*word)[1] != '-' && (*word)[strlen(*word) - 1] == 'o';
    }
    return *word ?: "";
}

/* The line of its first directive, or 0; negative if there is no such file. */
static ssize_t look_in(const char *folder, const char *name) {
    CLEANUP(freep) char *path = path_resolve(folder, name);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char head[HEAD_BYTES];
    ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof(head));
    return size > 0 ? (ssize_t)directives_find(head, (size_t)size, DIRECTIVE_MARK) : 0;
}

int slurm_script_refuse(const Spec *spec, const char *search_path, Error *error) {
    const char *word = slurm_script_word(spec);
    if (!word || !*word)
        return 0;
    ssize_t line = look_in(spec->chdir ?: ".", word);
    CLEANUP(freep) char *folders = strchr(word, '/') ? NULL : string_copy(search_path);
    for (char *rest = folders, *folder; line < 0 && (folder = strsep(&rest, ":"));)
        line = look_in(*folder ? folder : ".", word);
    if (line <= 0)
        return 0;
    CLEANUP(freep) char *sbatch = path_beside_program("slurm/sbatch");
    return error_set(error, EINVAL,
                     "%s has " DIRECTIVE_MARK
                     " lines (line %zd), which only sbatch reads; submit it with %.200s, "
                     "or run it through `sh -c` to leave them out",
                     format_excerpt(word).text, line, sbatch);
}
