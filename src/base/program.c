#include "base/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/memory.h"

/* What execvp() searches without a PATH, and what the kernel reads of a script. */
#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"
#define HEAD_BYTES 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static PRINTF_LIKE(2, 3) ProgramProblem problem(ProgramFault fault, const char *format, ...) {
    ProgramProblem found = {fault};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(found.cause, sizeof(found.cause), format, arguments);
    va_end(arguments);
    return found;
}

bool path_has_tilde(const char *path) {
    return path[0] == '~' && (path[1] == '\0' || strchr(path, '/'));
}

static bool is_file(int directory_fd, const char *path) {
    struct stat status;
    return fstatat(directory_fd, path, &status, 0) == 0 && S_ISREG(status.st_mode);
}

/* NULL if there is none. */
static char *find(int directory_fd, const char *name, const char *search_path) {
    if (strchr(name, '/'))
        return is_file(directory_fd, name) ? string_copy(name) : NULL;
    CLEANUP(freep) char *folders = string_copy(search_path ?: DEFAULT_SEARCH_PATH);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        CLEANUP(freep) char *path = string_format("%s/%s", *folder ? folder : ".", name);
        if (is_file(directory_fd, path) && faccessat(directory_fd, path, X_OK, AT_EACCESS) == 0)
            return TAKE(path);
    }
    return NULL;
}

static bool is_missing(int directory_fd, const char *path) {
    return faccessat(directory_fd, path, F_OK, AT_EACCESS) < 0 && errno == ENOENT;
}

static ProgramProblem explain_absence(int directory_fd, const char *name) {
    bool searched = !strchr(name, '/');
    if (searched && is_file(directory_fd, name))
        return problem(PROGRAM_MISTAKEN,
                       "it is not in PATH; to run the file in the job's directory, put ./ first");
    if (!is_missing(directory_fd, name))
        return (ProgramProblem){};
    if (path_has_tilde(name))
        return problem(PROGRAM_MISTAKEN, TILDE_ADVICE);
    /* A path may have a space in it, and may be made by an earlier job. */
    CLEANUP(freep) char *first_word = must(strndup(name, strcspn(name, " \t\n")));
    bool has_words =
        !streq(first_word, name) && (!strchr(first_word, '/') || is_file(directory_fd, first_word));
    if (has_words || strpbrk(name, "|;<>`") || strstr(name, "&&"))
        return problem(PROGRAM_MISTAKEN, "it is one word, and a job has no shell; give the program and its "
                                         "arguments apart, or put sh -c first");
    if (searched && strchr(name, '='))
        return problem(PROGRAM_MISTAKEN, "a job has no shell to set variables; use --env");
    return problem(PROGRAM_ABSENT, "%s", searched ? "there is no such program in PATH" : "");
}

static bool has_suffix(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && streq(text + strlen(text) - strlen(end), end);
}

static ProgramProblem windows_endings(void) {
    return problem(PROGRAM_MISTAKEN, "its lines end in CRLF, as on Windows; convert it with dos2unix");
}

/* The line is what follows the #!. */
static ProgramProblem examine_interpreter(int directory_fd, char *line, const char *search_path) {
    bool ends_in_return = has_suffix(line, "\r");
    char *rest = NULL;
    const char *interpreter = strtok_r(line, " \t", &rest) ?: "", *argument = strtok_r(NULL, " \t", &rest);
    bool is_env = has_suffix(interpreter, "/env");
    /* Perl, for one, takes a carriage return after its options. */
    if (ends_in_return && (!argument || has_suffix(interpreter, "sh") || (is_env && *argument != '-')))
        return windows_endings();
    if (*interpreter && is_missing(directory_fd, interpreter))
        return problem(PROGRAM_BROKEN, "its interpreter %.120s does not exist", interpreter);
    if (!is_env || !argument || *argument == '-' || strchr(argument, '='))
        return (ProgramProblem){};
    CLEANUP(freep) char *found = find(directory_fd, argument, search_path);
    return found ? (ProgramProblem){}
                 : problem(PROGRAM_BROKEN, "its interpreter %.120s is not in PATH", argument);
}

ProgramProblem program_diagnose(int directory_fd, const char *name, const char *search_path, int failure) {
    CLEANUP(freep) char *path = find(directory_fd, name, search_path);
    if (!path && failure == EACCES && !is_file(directory_fd, name))
        return (ProgramProblem){};
    if (!path)
        return explain_absence(directory_fd, name);
    if (faccessat(directory_fd, path, X_OK, AT_EACCESS) < 0)
        return problem(PROGRAM_ABSENT, "Permission denied: it is not executable; use chmod +x");

    char head[HEAD_BYTES + 1] = "";
    CLEANUP(closep) int fd = openat(directory_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, head, HEAD_BYTES) <= 0)
        return (ProgramProblem){};
    if (memcmp(head, ELFMAG, SELFMAG) == 0)
        return failure == ENOENT
                   ? problem(PROGRAM_BROKEN, "it exists, but the loader that it was built for does not")
                   : (ProgramProblem){};
    if (strstr(head, BYTE_ORDER_MARK "#!") == head)
        return problem(PROGRAM_MISTAKEN, "a byte order mark hides its #! line; save it without one");
    char *end = strchr(head, '\n');
    if (!end)
        return (ProgramProblem){};
    *end = '\0';
    if (strstr(head, "#!") == head)
        return examine_interpreter(directory_fd, head + 2, search_path);
    /* It would go to /bin/sh. */
    return has_suffix(head, "\r") ? windows_endings() : (ProgramProblem){};
}
