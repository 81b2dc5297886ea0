/* The gateway's routes, with this in place of its server and of its calls to the agent. */
#pragma once

#include <stddef.h>

/* A request's head, an empty line and the body. */
void fuzz_http(const char *text, size_t size);
