#pragma once

#include <err.h>
#include <fcntl.h>

#include "analysis/trace.h"
#include "base/file.h"
#include "base/memory.h"

static inline void trace_read_or_exit(const char *path, Trace *trace) {
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    Error error;
    int r = file_read(AT_FDCWD, path, TRACE_BYTES_MAX, &text, &size);
    if (r < 0)
        errx(EXIT_FAILURE, "cannot read %s: %s", path, strerror(-r));
    if (trace_parse(path, text, size, trace, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.message);
}
