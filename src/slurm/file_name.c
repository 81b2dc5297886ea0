#include "slurm/file_name.h"

#include <ctype.h>

#include "base/memory.h"

#define WIDTH_MAX 10
#define NO_INDEX "4294967294" /* what Slurm writes for %a outside an array */

typedef struct Naming {
    bool translates, of_array;
    const char *task;
} Naming;

static const char *value_of(const Naming *naming, char letter) {
    const char *step = naming->translates ? NULL : getenv("SLURM_STEP_ID");
    switch (letter) {
    case 'A':
        return getenv("SLURM_ARRAY_JOB_ID") ?: getenv("SLURM_JOB_ID");
    case 'a':
        return naming->of_array ? getenv("SLURM_ARRAY_TASK_ID") : NO_INDEX;
    case 'J':
    case 'j':
        return getenv("SLURM_JOB_ID");
    case 'N':
        return getenv("SLURMD_NODENAME");
    case 'n':
        return "0";
    case 's':
        return step ?: "batch";
    case 't':
        return naming->task;
    case 'u':
        return getenv("SLURM_JOB_USER");
    case 'x':
        return getenv("SLURM_JOB_NAME");
    default:
        return NULL;
    }
}

/* False if the letter stands for nothing. */
static bool put_field(FILE *out, const Naming *naming, char letter, int width) {
    if (naming->translates && letter && strchr(naming->of_array ? "AaJjNux" : "AJjNux", letter)) {
        if (letter == 'J' || (letter == 'A' && !naming->of_array))
            letter = 'j';
        fprintf(out, "%%%.0d%c", strchr("Aaj", letter) ? width : 0, letter);
        return true;
    }
    const char *value = value_of(naming, letter);
    if (!value)
        return false;
    for (int zeros = width - (int)strlen(value); zeros > 0 && isdigit((unsigned char)*value) && letter != 'x';
         zeros--)
        fputc('0', out);
    fputs(value, out);
    if (letter == 'J' && getenv("SLURM_STEP_ID"))
        fprintf(out, ".%s", getenv("SLURM_STEP_ID"));
    return true;
}

static char *rewrite(const char *pattern, const Naming *naming) {
    if (strcasecmp(pattern, "none") == 0)
        return string_copy("/dev/null");
    char *name = NULL;
    size_t size;
    FILE *out = must(open_memstream(&name, &size));
    bool is_literal = strchr(pattern, '\\');
    for (const char *at = pattern; *at; at++) {
        if (*at == '%' && !is_literal) {
            size_t digits = strspn(at + 1, "0123456789");
            int width = digits > 0 ? (int)MIN(strtol(at + 1, NULL, 10), WIDTH_MAX) : 0;
            if (put_field(out, naming, at[1 + digits], width)) {
                at += 1 + digits;
                continue;
            }
            at += at[1] == '%';
        }
        if (*at == '%' && naming->translates)
            fputc('%', out);
        if (*at != '\\')
            fputc(*at, out);
    }
    fclose(out);
    return name;
}

char *file_name_fill(const char *pattern, unsigned task) {
    CLEANUP(freep) char *number = string_format("%u", task);
    return rewrite(pattern, &(Naming){.of_array = getenv("SLURM_ARRAY_TASK_ID"), .task = number});
}

char *file_name_translate(const char *pattern, bool of_array) {
    return rewrite(pattern, &(Naming){true, of_array, "0"});
}
