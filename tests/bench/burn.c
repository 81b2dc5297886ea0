/* Usage: burn SECONDS BOARD NUMBER
 * A job that uses that much CPU time, its own start included, and notes its times on the board. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "board.h"

int main(int argc, char **argv) {
    if (argc != 4)
        return EXIT_FAILURE;
    double seconds = strtod(argv[1], NULL);
    size_t number = strtoul(argv[3], NULL, 10);
    int fd = open(argv[2], O_RDWR);
    if (fd < 0)
        return EXIT_FAILURE;
    BoardEntry *board = mmap(NULL, (number + 1) * sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        return EXIT_FAILURE;

    volatile BoardEntry *entry = &board[number];
    entry->started = clock_usec(CLOCK_MONOTONIC);
    while (usec_to_seconds(entry->cpu_usec) < seconds) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        entry->cpu_usec = clock_usec(CLOCK_PROCESS_CPUTIME_ID);
    }
    entry->finished = clock_usec(CLOCK_MONOTONIC);
    return EXIT_SUCCESS;
}
