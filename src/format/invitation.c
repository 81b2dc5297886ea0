#include "format/invitation.h"

#include <ctype.h>

#include "base/lines.h"
#include "base/text.h"
#include "format/units.h"

#define BEGINNING "-----BEGIN NIGH INVITATION-----"
#define ENDING "-----END NIGH INVITATION-----"
#define LINE_BYTES 64

/* Without it a mistyped key would show only when no job could start. It guards against accidents alone. */
static Seal checksum(const char *text) {
    return seal_make(&(SealKey){}, SEAL_PARTS("invitation", text));
}

char *invitation_print(const Membership *membership) {
    json_auto_t *object = membership_to_json(membership);
    CLEANUP(freep) char *text = json_print(object), *whole = string_format("%s%s", checksum(text).text, text);
    CLEANUP(freep) char *encoded = base64_encode(whole, strlen(whole));
    CLEANUP(strv_clear) Strv lines = {};
    for (size_t at = 0, size = strlen(encoded); at < size; at += LINE_BYTES)
        strv_push_owned(&lines, must(strndup(encoded + at, LINE_BYTES)));
    CLEANUP(freep) char *body = strv_join(&lines, "\n");
    return string_format(BEGINNING "\n%s\n" ENDING "\n", body);
}

/* Leaves out line breaks and blanks. */
static char *squeeze(const char *bytes, size_t size) {
    char *squeezed = NEW_ARRAY(char, size + 1), *next = squeezed;
    Lines lines;
    Error ignored;
    for (lines_open(&lines, bytes, size, &ignored); lines_next(&lines);) {
        CLEANUP(freep) char *line = must(strndup(lines.text, lines.size));
        for (const char *at = line; *(at += text_blanks(at)); at++)
            *next++ = *at;
    }
    return squeezed;
}

static int find_body(const char *bytes, size_t size, char **ret, Error *error) {
    Lines lines;
    int r = lines_open(&lines, bytes, size, error);
    if (r < 0)
        return r;
    const char *start = memmem(bytes, size, BEGINNING, strlen(BEGINNING));
    if (!start)
        return error_set(error, EINVAL,
                         size == 0 ? "it is empty"
                                   : "it is not an invitation; `nigh fleet invite` prints one");
    start += strlen(BEGINNING);
    size -= (size_t)(start - bytes);
    if (memmem(start, size, BEGINNING, strlen(BEGINNING)))
        return error_set(error, EINVAL, "it holds several invitations; keep only this host's");
    const char *end = memmem(start, size, ENDING, strlen(ENDING));
    if (!end)
        return error_set(error, EINVAL, "the invitation is cut short; copy all of it again");
    *ret = squeeze(start, (size_t)(end - start));
    return 0;
}

int invitation_parse(const char *bytes, size_t size, Membership *ret, Error *error) {
    CLEANUP(freep) char *body = NULL, *whole = NULL;
    json_auto_t *object = NULL;
    size_t whole_size = 0, sum_size = 2 * (size_t)SEAL_BYTES;
    int r = find_body(bytes, size, &body, error);
    if (r < 0)
        return r;
    if (base64_decode(body, &whole, &whole_size) < 0 || strlen(whole) != whole_size ||
        whole_size < sum_size || memcmp(checksum(whole + sum_size).text, whole, sum_size) != 0)
        return error_set(error, EINVAL, "the invitation is damaged; copy it again");
    r = json_parse_object(whole + sum_size, whole_size - sum_size, &object, error);
    return r < 0 ? r : membership_read(object, ret, error);
}

int parse_host_name(const char *text, char **ret, Error *error) {
    CLEANUP(freep) char *name = string_copy(text);
    for (char *letter = name; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_")] || !isalnum((unsigned char)name[0]) ||
        strlen(name) > HOST_NAME_BYTES_MAX)
        return error_set(
            error, EINVAL,
            "\"%s\" cannot name a host; use up to %d letters, digits, dots, dashes and underscores",
            format_excerpt(text).text, HOST_NAME_BYTES_MAX);
    *ret = TAKE(name);
    return 0;
}
