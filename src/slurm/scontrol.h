/* The parts of scontrol. Each takes the words after its own, which end in NULL, and returns the exit status.
 */
#pragma once

#include "api/client.h"

int scontrol_show(Client *client, char **words, bool one_line);
int scontrol_update(Client *client, char **words);

/* Whether the word is the name, or at least so much of its beginning, in any letter case. */
static inline bool abbreviates(const char *word, const char *name, size_t least) {
    return word && strlen(word) >= least && strncasecmp(word, name, strlen(word)) == 0;
}
