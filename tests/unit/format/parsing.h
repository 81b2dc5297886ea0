/* What the tests of parsers and printers share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/memory.h"

/* A text, and what it gives or what its error must mention. */
typedef struct TextCase {
    const char *text, *expected;
} TextCase;

static inline void assert_refused(int r, const Error *error, const char *cause) {
    if (r >= 0)
        fail_msg("accepted, but expected \"%s\"", cause);
    else if (!strstr(error->message, cause))
        fail_msg("\"%s\" does not mention \"%s\"", error->message, cause);
}

static inline void assert_accepted(int r, const Error *error) {
    if (r < 0)
        fail_msg("refused: %s", error->message);
}

/* Frees the text. */
static inline void assert_text(char *text, const char *expected) {
    assert_string_equal(text, expected);
    free(text);
}

static inline char *repeated(const char *piece, size_t count) {
    char *text = NEW_ARRAY(char, strlen(piece) * count + 1);
    for (char *end = text; count > 0; count--)
        end = stpcpy(end, piece);
    return text;
}
