#include "format/pattern.h"

#include <ctype.h>
#include <limits.h>

#include "base/memory.h"

typedef struct Atom {
    bool takes[UCHAR_MAX + 1];
    size_t min, max;
} Atom;

typedef const unsigned char *Cursor;

static int read_literal(Cursor *at, Error *error) {
    if (**at == '\\' && !ispunct(*++*at))
        return error_set(error, EINVAL, "\\ only quotes punctuation; write a class such as [0-9]");
    return *(*at)++;
}

static int read_class(Cursor *at, Atom *atom, Error *error) {
    bool negated = *++*at == '^';
    *at += negated;
    memset(atom->takes, negated, sizeof(atom->takes));
    do {
        if (!**at)
            return error_set(error, EINVAL, "a [ has no ]");
        if (**at == '[' && (*at)[1] == ':')
            return error_set(error, EINVAL, "there are no named classes; write one such as [a-z]");
        int first = read_literal(at, error), last = first;
        if (first >= 0 && **at == '-' && (*at)[1] && (*at)[1] != ']') {
            ++*at;
            last = read_literal(at, error);
        }
        if (last < 0)
            return last;
        if (last < first)
            return error_set(error, EINVAL, "a range runs backwards");
        memset(atom->takes + first, !negated, (size_t)last - (size_t)first + 1);
    } while (**at != ']');
    ++*at;
    return 0;
}

static size_t read_count(Cursor *at, size_t absent) {
    char *end = (char *)*at;
    size_t count = isdigit(**at) ? strtoul(end, &end, 10) : absent;
    *at = (Cursor)end;
    return count;
}

static int read_repeat(Cursor *at, Atom *atom, Error *error) {
    int sign = **at && strchr("*+?{", **at) ? *(*at)++ : 0;
    atom->min = sign != '*' && sign != '?';
    atom->max = sign == '*' || sign == '+' ? SIZE_MAX : 1;
    if (sign != '{')
        return 0;
    atom->min = atom->max = read_count(at, SIZE_MAX);
    if (**at == ',') {
        ++*at;
        atom->max = read_count(at, SIZE_MAX);
    }
    if (**at != '}' || atom->min == SIZE_MAX || atom->min > atom->max)
        return error_set(error, EINVAL, "expected a count such as {3}, {3,} or {3,8}");
    ++*at;
    return 0;
}

static int read_atom(Cursor *at, Atom *atom, Error *error) {
    int r = 0;
    if (strchr("()|", **at))
        return error_set(error, EINVAL, "a pattern has no groups or alternatives; try choice:A,B");
    if (strchr("*+?{^$", **at))
        return error_set(error, EINVAL, "a %c is out of place; write \\%c for the character", **at, **at);
    if (**at == '[') {
        r = read_class(at, atom, error);
    } else if (**at == '.') {
        memset(atom->takes, true, sizeof(atom->takes));
        ++*at;
    } else if ((r = read_literal(at, error)) >= 0) {
        atom->takes[r] = true;
    }
    return r < 0 ? r : read_repeat(at, atom, error);
}

/* ends[i] counts the places before i at which the pattern so far can end. */
static void advance(const Atom *atom, Cursor text, size_t length, const size_t *ends, size_t *next) {
    for (size_t i = 0, run = 0; i <= length; i++) {
        size_t most = MIN(run, atom->max);
        next[i + 1] = next[i] + (most >= atom->min && ends[i - atom->min + 1] > ends[i - most]);
        run = atom->takes[text[i]] ? run + 1 : 0;
    }
}

int pattern_match(const char *pattern, const char *text, Error *error) {
    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return error_set(error, EINVAL, "a pattern cannot be longer than %d bytes", PATTERN_BYTES_MAX);
    size_t length = strlen(text);
    CLEANUP(freep) size_t *ends = NEW_ARRAY(size_t, length + 2), *next = NEW_ARRAY(size_t, length + 2);
    for (size_t i = 0; i <= length; i++)
        ends[i + 1] = 1;
    for (Cursor at = (Cursor)pattern + (*pattern == '^'); *at && !streq((const char *)at, "$");) {
        Atom atom = {};
        if (read_atom(&at, &atom, error) < 0)
            return -EINVAL;
        advance(&atom, (Cursor)text, length, ends, next);
        memcpy(ends, next, (length + 2) * sizeof(*ends));
    }
    return ends[length + 1] > ends[length];
}
