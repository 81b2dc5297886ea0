#include "format/id_range.h"

#include "base/memory.h"
#include "format/units.h"

#define DIGITS "0123456789"

void id_list_split(const char *text, Strv *words) {
    while (*text) {
        size_t length = 0;
        for (bool inside = false; text[length] && (inside || !strchr(", \t\r\n", text[length])); length++)
            inside = text[length] == '[' || (inside && text[length] != ']');
        if (length > 0)
            strv_push_owned(words, must(strndup(text, length)));
        text += length ?: 1;
    }
}

bool id_range_is(const char *word) {
    const char *dash = word + strspn(word, DIGITS);
    return dash > word && *dash == '-' && dash[1] && !dash[1 + strspn(dash + 1, DIGITS)];
}

int id_range_parse(const char *word, IdRange *ret, Error *error) {
    char *dash;
    /* strtoull() yields its largest value for a number that is too long. */
    JobId first = strtoull(word, &dash, 10), last = strtoull(dash + 1, NULL, 10);
    if (first > last)
        return error_set(error, EINVAL, "the range %s runs backwards; put the lower id first",
                         format_excerpt(word).text);
    *ret = (IdRange){CLAMP(first, 1, JOB_ID_MAX), MIN(last, JOB_ID_MAX)};
    return 0;
}
