#include "planner/command.h"

#include <fcntl.h>
#include <getopt.h>

#include "base/file.h"
#include "format/units.h"

int refuse_option(int key, char **argv, Error *error) {
    if (key == ':')
        error_format(error, "%s needs a value", argv[optind - 1]);
    else if (optopt > 0 && optopt < 128 && strncmp(argv[optind - 1], "--", 2) != 0)
        error_format(error, "unknown option -%c", optopt);
    else
        error_format(error, "unknown option %s", format_excerpt(argv[optind - 1]).text);
    return EXIT_USAGE;
}

int read_input(const char *path, size_t size_max, char **ret_text, size_t *ret_size, Error *error) {
    int r = file_read(AT_FDCWD, streq(path, "-") ? "/dev/stdin" : path, size_max, ret_text, ret_size);
    if (r == -EFBIG)
        return error_set(error, EFBIG, "%s is larger than %s", path, format_size((int64_t)size_max).text);
    return r < 0 ? error_errno(error, r, "cannot read %s", path) : 0;
}
