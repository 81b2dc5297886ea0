/* An input's first byte picks a parser, which gets the rest. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/strv.h"

typedef struct Parser {
    char letter;
    void (*run)(const char *text, size_t size); /* the text is followed by a NUL */
} Parser;

/* Each program has its own, which end in an empty entry. */
extern const Parser parsers[];

#define REQUIRE(claim) require(claim, #claim, __FILE__, __LINE__)
static inline void require(bool holds, const char *claim, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, claim);
    abort();
}

/* For every call that takes one. */
extern Error error;

/* Whether a call succeeded. If not, it must have said why. */
bool accepted(int r);

/* For what takes several texts: those between the newlines, and at least `least`. */
Strv lines_of(const char *text, size_t least);

/* A memory file that holds these bytes. */
int file_of(const void *data, size_t size);

/* What has been written to a stream, as of its last fflush(). */
typedef struct Printed {
    FILE *out;
    char *text;
    size_t size;
} Printed;

FILE *printed_open(Printed *printed);
void printed_clear(Printed *printed);
