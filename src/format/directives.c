#include "format/directives.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"

static bool begins_with(const char *text, size_t size, const char *start) {
    return size >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

int directives_check_script(const char *text, size_t size, Error *error) {
    if (size == 0)
        return error_set(error, EINVAL, "Batch script is empty!");
    if (begins_with(text, size, "\xef\xbb\xbf"))
        return error_set(error, EINVAL, "the script begins with a byte order mark; save it without one");
    if (begins_with(text, size, "\xff\xfe") || begins_with(text, size, "\xfe\xff"))
        return error_set(error, EINVAL, "the script is UTF-16; save it as UTF-8");
    if (!begins_with(text, size, "#!"))
        return error_set(error, EINVAL,
                         "This does not look like a batch script. Begin it with #! and an interpreter, such "
                         "as #!/bin/sh, or give a command to --wrap");
    if (memchr(text, '\0', size))
        return error_set(error, EINVAL, "the script has NUL bytes, so it is not text");
    if (memmem(text, size, "\r\n", 2))
        return error_set(error, EINVAL,
                         "Batch script contains DOS line breaks (\\r\\n); dos2unix removes them");
    if (memchr(text, '\r', (size_t)((const char *)(memchr(text, '\n', size) ?: text + size) - text)))
        return error_set(error, EINVAL,
                         "the script's lines end in carriage returns (\\r), and must end in \\n");
    return 0;
}

/* False at the end of the head. */
static bool next_marked(Lines *lines, const char *mark) {
    while (lines_next(lines)) {
        if (begins_with(lines->text, lines->size, mark))
            return true;
        size_t blanks = 0;
        while (blanks < lines->size && isspace((unsigned char)lines->text[blanks]))
            blanks++;
        if (blanks < lines->size && lines->text[blanks] != '#')
            return false;
    }
    return false;
}

/* A no-break space, as pasted from a web page, divides words too. */
static int split(const char *line, Strv *words, Error *error) {
    CLEANUP(freep) char *word = must(malloc(strlen(line) + 1));
    for (const char *at = line + text_blanks(line); *at && *at != '#'; at += text_blanks(at)) {
        size_t length = 0;
        char quote = '\0';
        for (; *at && (quote || (*at != '#' && text_blanks(at) == 0)); at++) {
            if (*at == '\\' && at[1])
                word[length++] = *++at;
            else if (*at == quote)
                quote = '\0';
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else
                word[length++] = *at;
        }
        if (quote)
            return error_set(error, EINVAL, "the quote %c is not closed", quote);
        strv_push_owned(words, must(strndup(word, length)));
    }
    return 0;
}

int directives_read(const char *text, size_t size, Strv *words, Error *error) {
    Lines lines;
    int r = lines_open(&lines, text, size, error);
    if (r < 0)
        return r;
    while (next_marked(&lines, DIRECTIVE_MARK)) {
        CLEANUP(freep) char *line = must(strndup(lines.text, lines.size));
        if ((r = split(line + strlen(DIRECTIVE_MARK), words, error)) < 0)
            return error_prefix(error, r, "line %zu", lines.number);
    }
    return 0;
}

size_t directives_find(const char *text, size_t size, const char *mark) {
    Lines lines;
    return lines_open(&lines, text, strnlen(text, size), &(Error){}) >= 0 && next_marked(&lines, mark)
               ? lines.number
               : 0;
}
