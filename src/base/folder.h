/* What is in a folder. No symbolic link is followed. */
#pragma once

#include <sys/types.h>

#include "base/strv.h"

/* Returns a descriptor. */
int folder_open(int dir_fd, const char *path);
/* Adds the names of its entries of one type, such as S_IFREG. */
int folder_list(int folder_fd, mode_t type, Strv *names);
/* With all that is in it. One that is not there is no failure. */
int folder_remove(const char *path);
