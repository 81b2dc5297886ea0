#include "format/shell.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_bare(const char *word, bool first) {
    /* A first word with = in it would be an assignment. */
    for (const char *p = word; *p; p++)
        if (!isalnum((unsigned char)*p) && !strchr(first ? "_-+.,/:@" : "_-+.,/:@%=", *p))
            return false;
    return *word != '\0';
}

/* $'...', the only quotes that have escapes for controls and stray bytes. */
static void put_escaped(const char *word, FILE *out) {
    CLEANUP(freep) char *escaped = NEW_ARRAY(char, 2 * strlen(word) + 1);
    for (char *end = escaped; *word; *end++ = *word++)
        if (*word == '\\' || *word == '\'')
            *end++ = '\\';
    CLEANUP(freep) char *printable = text_printable(escaped);
    fprintf(out, "$'%s'", printable);
}

static void put_word(const char *word, bool first, FILE *out) {
    if (is_bare(word, first)) {
        fputs(word, out);
        return;
    }
    CLEANUP(freep) char *printable = text_printable(word);
    if (streq(printable, word) && !strchr(word, '\''))
        fprintf(out, "'%s'", word);
    else if (streq(printable, word) && !strpbrk(word, "\"$`\\!"))
        fprintf(out, "\"%s\"", word);
    else
        put_escaped(word, out);
}

char *shell_quote(const Strv *argv) {
    char *line = NULL;
    size_t size;
    FILE *out = must(open_memstream(&line, &size));
    for (size_t i = 0; i < argv->count; i++) {
        if (i > 0)
            fputc(' ', out);
        put_word(argv->items[i], i == 0, out);
    }
    fclose(out);
    return must(line);
}
