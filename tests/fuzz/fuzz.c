#include "fuzz.h"

#include <locale.h>
#include <sys/mman.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

Error error;

bool accepted(int r) {
    REQUIRE(r >= 0 || *error.message);
    *error.message = '\0';
    return r >= 0;
}

Strv lines_of(const char *text, size_t least) {
    Strv lines = {};
    CLEANUP(freep) char *copy = string_copy(text);
    for (char *rest = copy; rest || lines.count < least;)
        strv_push(&lines, strsep(&rest, "\n") ?: "");
    return lines;
}

int file_of(const void *data, size_t size) {
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return fd;
}

FILE *printed_open(Printed *printed) {
    printed->out = must(open_memstream(&printed->text, &printed->size));
    return printed->out;
}

void printed_clear(Printed *printed) {
    fclose(printed->out);
    free(printed->text);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    /* A zone with daylight saving that needs no file. */
    return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (const Parser *parser = parsers; size > 0 && parser->run; parser++) {
        if (parser->letter != (char)data[0])
            continue;
        CLEANUP(freep) char *text = NEW_ARRAY(char, size);
        memcpy(text, data + 1, size - 1);
        parser->run(text, size - 1);
    }
    return 0;
}
