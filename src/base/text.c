#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <wctype.h>

#include "base/memory.h"

#define UNICODE_MAX 0x10ffff
#define NO_BREAK_SPACE "\u00a0"

/* Returns the locale to go back to. */
static locale_t use_utf8(void) {
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return uselocale(utf8);
}

size_t text_decode(const char *bytes, size_t size, wchar_t *ret_character) {
    if (size > 0 && (unsigned char)*bytes < 0x80) {
        *ret_character = (unsigned char)*bytes;
        return 1;
    }
    locale_t previous = use_utf8();
    size_t length = mbrtowc(ret_character, bytes, size, &(mbstate_t){});
    uselocale(previous);
    return length <= size && *ret_character <= UNICODE_MAX ? length : 0;
}

int text_check(const char *bytes, Error *error) {
    for (size_t left = strlen(bytes), length; left > 0; bytes += length, left -= length)
        if ((length = text_decode(bytes, left, &(wchar_t){0})) == 0)
            return error_set(error, EINVAL, "this is not UTF-8 text; save the file as UTF-8");
    return 0;
}

size_t text_blanks(const char *text) {
    size_t size = strspn(text, " \t");
    while (strncmp(text + size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
        size += strlen(NO_BREAK_SPACE);
        size += strspn(text + size, " \t");
    }
    return size;
}

char *text_lossy(const char *bytes) {
    const char *end = bytes + strlen(bytes);
    char *text = NEW_ARRAY(char, 3 * (size_t)(end - bytes) + 1);
    for (char *out = text; bytes < end;) {
        wchar_t character;
        size_t length = text_decode(bytes, (size_t)(end - bytes), &character);
        out = length > 0 ? mempcpy(out, bytes, length) : stpcpy(out, "\uFFFD");
        bytes += length ?: 1;
    }
    return text;
}

/* C0 and C1, the marks that reorder a line, and the noncharacters, which D-Bus refuses. */
static bool is_control(wchar_t c) {
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;
}

char *text_printable(const char *bytes) {
    const char *end = bytes + strlen(bytes);
    char *text = NEW_ARRAY(char, 4 * (size_t)(end - bytes) + 1);
    for (char *out = text; bytes < end;) {
        wchar_t character;
        size_t length = text_decode(bytes, (size_t)(end - bytes), &character);
        if (length > 0 && !is_control(character)) {
            out = mempcpy(out, bytes, length);
            bytes += length;
            continue;
        }
        unsigned char byte = (unsigned char)*bytes++;
        if (byte == '\n' || byte == '\t')
            out = stpcpy(out, byte == '\n' ? "\\n" : "\\t");
        else
            out += snprintf(out, 5, "\\x%02x", byte);
    }
    return text;
}

size_t text_width(const char *text) {
    locale_t previous = use_utf8();
    size_t width = 0;
    for (const char *end = text + strlen(text); text < end;) {
        wchar_t character = '?';
        text += text_decode(text, (size_t)(end - text), &character) ?: 1;
        width += (size_t)abs(wcwidth(character));
    }
    uselocale(previous);
    return width;
}

char *text_folded(const char *bytes) {
    const char *end = bytes + strlen(bytes);
    /* A small letter can take three bytes where its capital takes two. */
    char *text = must(malloc(2 * (size_t)(end - bytes) + 1)), *out = text;
    while (bytes < end) {
        wchar_t character;
        size_t length =
            (unsigned char)*bytes < 0x80 ? 0 : text_decode(bytes, (size_t)(end - bytes), &character);
        if (length == 0) {
            *out++ = (char)(*bytes >= 'A' && *bytes <= 'Z' ? *bytes - 'A' + 'a' : *bytes);
            bytes++;
            continue;
        }
        /* By way of the capital, since Greek has two small sigmas. */
        locale_t previous = use_utf8();
        out += wcrtomb(out, (wchar_t)towlower(towupper((wint_t)character)), &(mbstate_t){});
        uselocale(previous);
        bytes += length;
    }
    *out = '\0';
    return text;
}

char *text_trimmed(const char *bytes, size_t size) {
    for (; size > 0 && isspace((unsigned char)*bytes); size--)
        bytes++;
    while (size > 0 && isspace((unsigned char)bytes[size - 1]))
        size--;
    return must(strndup(bytes, size));
}
