/* The directories that hold the same files on every host of a fleet. Paths are judged as text, and never
 * opened. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strv.h"

/* A setting's parser: replaces the Strv by absolute paths that are divided by white space or commas. */
int shared_directories_parse(const char *text, void *directories, Error *error);
/* Whether an absolute path is one of them or lies under one, once each ".." has taken off a component. */
bool shared_directories_hold(const Strv *directories, const char *path);
