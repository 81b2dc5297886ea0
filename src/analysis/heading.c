#include "analysis/heading.h"

#include <ctype.h>

#include "base/memory.h"
#include "format/units.h"

#define WORD_BYTES_MAX 24

/* Each word has a space on either side. Spreadsheets name totals and means in their user's language. */
static const char *const words_of[] = {
    [HEADING_TOTAL] =
        " total totals subtotal sum sums tot overall summe gesamt gesamtergebnis somme suma soma "
        "totale totaal summa razem \u03a3 \u2211 ",
    [HEADING_AVERAGE] = " mean means average averages avg median stdev stddev std sd deviation variance "
                        "mittelwert durchschnitt moyenne promedio gemiddelde ",
    [HEADING_EXTREME] = " min minimum max maximum best worst ",
    [HEADING_LABEL] =
        " job jobs task tasks id ids no nr num number name names index idx label row jobid taskid "
        "jobname key ",
    [HEADING_DETAIL] =
        " priority priorities prio urgency importance difficulty rank order weight deadline "
        "deadlines due date year size sizes length count qty quantity cost price arrival release submit "
        "start "
        "end finish owner user uid status type kind category note notes comment comments remark remarks "
        "description ratio speedup difference diff spread percent assigned assignment sla timeout retries ",
    [HEADING_UNSURE] =
        " memory mem ram cpus cores threads gpus nodes bytes kb mb gb disk estimate load budget "
        "range group limit all combined together aggregate cumulative slack score value frames files items "
        "rows ",
};
static const char fillers[] = " time times runtime run s sec secs seconds ms of the per in grand standard ";

static HeadingKind word_kind(const char *spaced) {
    for (HeadingKind kind = HEADING_TOTAL; kind <= HEADING_UNSURE; kind++)
        if (strstr(words_of[kind], spaced))
            return kind;
    return HEADING_PLAIN;
}

static bool in_word(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

/* "TotalTime" is two words. */
static bool begins_word(const char *at) {
    return isupper((unsigned char)*at) && islower((unsigned char)at[-1]);
}

HeadingKind heading_kind(const char *heading) {
    HeadingKind found = HEADING_PLAIN;
    bool has_other = false;
    for (const char *at = heading; *at && *at != '(' && *at != '[';) {
        char spaced[WORD_BYTES_MAX + 3] = " ";
        size_t length = 0;
        for (; in_word(*at) && !(length > 0 && begins_word(at)); at++)
            if (length < WORD_BYTES_MAX)
                spaced[++length] = (char)tolower((unsigned char)*at);
        spaced[length + 1] = ' ';
        at += length == 0;
        if (length == 0 || strstr(fillers, spaced))
            continue;
        /* Such as "M1 Max" and "8 cores". */
        if (strpbrk(spaced, "0123456789"))
            return HEADING_PLAIN;
        HeadingKind kind = word_kind(spaced);
        has_other |= kind == HEADING_PLAIN;
        /* "Job size" is a size, and "size MB" too. */
        if (kind != HEADING_PLAIN && (found == HEADING_PLAIN || found == HEADING_LABEL))
            found = kind;
    }
    return has_other && found != HEADING_PLAIN ? HEADING_UNSURE : found;
}

static size_t stem_size(const char *name) {
    size_t size = strlen(name);
    if (size > 0 && isalpha((unsigned char)name[size - 1]) && (size == 1 || !in_word(name[size - 2])))
        return size - 1;
    return strcspn(name, "0123456789");
}

bool headings_are_alike(const char *first, const char *second) {
    size_t size = stem_size(first);
    return size == stem_size(second) && strncmp(first, second, size) == 0 && first[size] && second[size];
}

usec_t heading_as_unit(const char *cell) {
    cell += strspn(cell, "([");
    CLEANUP(freep) char *one = string_format("1%.*s", (int)strcspn(cell, ")]"), cell);
    usec_t unit;
    return isalpha((unsigned char)*cell) && parse_duration(one, &unit, &(Error){}) >= 0 ? unit : 0;
}

usec_t heading_unit(const char *heading) {
    return heading_as_unit(strpbrk(heading, "([") ?: "");
}
