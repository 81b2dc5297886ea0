/* The files that scripts/embed links into the program. The list ends in an empty entry. */
#pragma once

#include <stddef.h>

typedef struct EmbeddedFile {
    const char *name, *bytes;
    size_t size;
} EmbeddedFile;

extern const EmbeddedFile embedded_files[];
