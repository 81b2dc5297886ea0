/* Usage: burn SECONDS BOARD NUMBER
 * A job that uses that much CPU time, its own start included, and notes its times on the board. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "board.h"

static bool note(int board, long number, BoardEntry entry) {
    return pwrite(board, &entry, sizeof entry, number * (off_t)sizeof entry) == sizeof entry;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return EXIT_FAILURE;
    double seconds = strtod(argv[1], NULL);
    int board = open(argv[2], O_WRONLY);
    long number = strtol(argv[3], NULL, 10);
    BoardEntry entry = {.started = clock_usec(CLOCK_MONOTONIC)};
    if (!note(board, number, entry))
        return EXIT_FAILURE;
    while (usec_to_seconds(clock_usec(CLOCK_PROCESS_CPUTIME_ID)) < seconds)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    entry.finished = clock_usec(CLOCK_MONOTONIC);
    return note(board, number, entry) ? EXIT_SUCCESS : EXIT_FAILURE;
}
