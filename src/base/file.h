/* Whole files. */
#pragma once

#include <stddef.h>

/* The text is followed by a NUL that the size does not count. -EFBIG past the limit. */
int file_read(int dir_fd, const char *path, size_t size_max, char **ret_text, size_t *ret_size);
/* On disk when it returns; a crash leaves the old text or the new. */
int file_replace(int dir_fd, const char *name, const char *text);
/* Makes a folder, and any above it with mode 0755. */
int folder_make(const char *path, unsigned mode);
