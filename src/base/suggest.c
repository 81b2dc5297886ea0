#include "base/suggest.h"

#include <ctype.h>
#include <strings.h>

#include "base/macro.h"

#define LENGTH_MAX 24

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[LENGTH_MAX + 1][LENGTH_MAX + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t change =
                cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            size_t gap = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(change, gap);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_length][b_length];
}

static bool is_close(size_t distance, size_t length) {
    return distance <= (length + 2) / 3 && distance <= 2;
}

size_t typing_distance(const char *typed, const char *name) {
    size_t length = strlen(name);
    /* What they have in common costs nothing, and names that a program made can be long. */
    for (; *typed && tolower((unsigned char)*typed) == tolower((unsigned char)*name); typed++)
        name++;
    size_t typed_rest = strlen(typed), rest = strlen(name);
    for (; typed_rest > 0 && rest > 0 && typed[typed_rest - 1] == name[rest - 1]; typed_rest--)
        rest--;
    if (MAX(typed_rest, rest) > LENGTH_MAX || typed_rest > rest + 2 || rest > typed_rest + 2)
        return SIZE_MAX;
    size_t distance = edit_distance(typed, typed_rest, name, rest);
    return is_close(distance, length) ? distance : SIZE_MAX;
}

void suggestion_offer(Suggestion *suggestion, const char *name) {
    size_t typed_length = strlen(suggestion->typed), length = strcspn(name, " ");
    if (typed_length < 2 || typed_length > LENGTH_MAX || length > LENGTH_MAX)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, name, length);
    bool close = is_close(distance, length);
    bool abbreviated = strncasecmp(suggestion->typed, name, typed_length) == 0;
    if ((close || abbreviated) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
