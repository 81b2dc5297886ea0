#include "format/job_report.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"

/* A sum of steps can pass 1 by rounding. */
#define ROUNDING 1e-6
#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Past a terminal's sequence for a colour or a movement, if there is one. */
static const char *skip_sequence(const char *text) {
    if (text[0] != '\033' || text[1] != '[')
        return text;
    text += 2 + strspn(text + 2, DIGITS ";:?");
    return text + (isalpha((unsigned char)*text) != 0);
}

static char *plain_text(const char *line) {
    char *text = text_lossy(line), *out = text;
    for (const char *in = text; *in;) {
        const char *after = skip_sequence(in);
        if (after > in) {
            in = after;
            continue;
        }
        wchar_t character = 0;
        size_t length = text_decode(in, strnlen(in, 4), &character);
        if (character < ' ' || (character >= 0x7f && character <= 0xa0))
            *out++ = ' ';
        else if (character != 0xfeff)
            out = (char *)memmove(out, in, length) + length;
        in += length;
    }
    *out = '\0';
    return text;
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " ");
}

/* Each of these returns what follows, or NULL if the text does not begin with one. */
static const char *read_number(const char *text, double *ret) {
    size_t whole = strspn(text, DIGITS), length = whole;
    size_t decimals = text[whole] == '.' || text[whole] == ',' ? strspn(text + whole + 1, DIGITS) : 0;
    /* 1,000 may be a thousand. */
    if (whole + decimals == 0 || (text[whole] == ',' && decimals == 3 && whole > 0 && *text != '0'))
        return NULL;
    length += decimals > 0 ? decimals + 1 : 0;
    if (tolower((unsigned char)text[length]) == 'e') {
        size_t sign = text[length + 1] == '-' || text[length + 1] == '+';
        size_t digits = strspn(text + length + 1 + sign, DIGITS);
        length += digits > 0 ? 1 + sign + digits : 0;
    }
    CLEANUP(freep) char *number = must(strndup(text, length));
    if (decimals > 0)
        number[whole] = '.';
    *ret = strtod(number, NULL);
    return text + length;
}

static const char *read_ratio(const char *text, double *ret) {
    if (!(text = read_number(text, ret)))
        return NULL;
    const char *sign = skip_spaces(text);
    double whole = 100;
    if (*sign == '%')
        text = sign + 1;
    else if (*sign == '/')
        text = read_number(skip_spaces(sign + 1), &whole);
    else if (strncasecmp(sign, "of ", 3) == 0 && isdigit((unsigned char)sign[3]))
        text = read_number(sign + 3, &whole);
    else
        whole = 1;
    if (!text || whole <= 0)
        return NULL;
    *ret /= whole;
    return text;
}

/* Build tools put it in brackets. */
static const char *read_fraction(const char *text, double *ret) {
    bool is_bracketed = *text == '[';
    double fraction = 0;
    text = read_ratio(skip_spaces(text + is_bracketed), &fraction);
    if (!text || (is_bracketed && *text++ != ']'))
        return NULL;
    text += *text == ':' || *text == ',';
    if ((*text && *text != ' ') || !(fraction <= 1 + ROUNDING))
        return NULL;
    *ret = MIN(fraction, 1);
    return text;
}

/* As "Done" is, and "files", "MB" and "GiB" are not. */
static bool is_capitalised(const char *word) {
    size_t small = isupper((unsigned char)*word) ? strspn(word + 1, SMALL_LETTERS) : 0;
    return small > 0 && !isupper((unsigned char)word[1 + small]);
}

/* A counter passes through "0 files" and "1 file", which read as fractions too. A 0 alone is right as both.
 */
static bool is_count(const char *line) {
    const char *rest = line + strspn(line, "[ ");
    rest += strspn(rest, DIGITS);
    const char *word = rest + strspn(rest, "]:, ");
    double fraction = 0;
    const char *after = read_fraction(line, &fraction);
    return after && skip_spaces(after) == word && (*word ? !is_capitalised(word) : fraction > 0);
}

JobReport job_report_parse(const char *line, double earlier_fraction) {
    CLEANUP(freep) char *plain = plain_text(line);
    JobReport report = {NO_FRACTION};
    const char *text = skip_spaces(plain);
    if (earlier_fraction > 0 || !is_count(text))
        text = skip_spaces(read_fraction(text, &report.fraction) ?: text);
    size_t length = strnlen(text, JOB_REPORT_TEXT_MAX);
    while (length > 0 && ((text[length] & 0xc0) == 0x80 || text[length - 1] == ' '))
        length--;
    memcpy(report.text, text, length);
    return report;
}
