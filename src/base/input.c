#include "base/input.h"

#include "base/memory.h"

void input_clear(Input *input) {
    free(input->bytes);
    free(input->path);
    free(input->stamp);
    *input = (Input){};
}

Input input_copy(const Input *input) {
    char *bytes = input->bytes ? memcpy(NEW_ARRAY(char, input->size), input->bytes, input->size) : NULL;
    return (Input){bytes, input->size, string_copy(input->path), string_copy(input->stamp)};
}

char *input_stamp(const struct stat *status) {
    return string_format("%jd %jd.%09ld", (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                         status->st_mtim.tv_nsec);
}
