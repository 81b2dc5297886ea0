#include "result/piece.h"

#include "base/memory.h"
#include "host/output_file.h"

/* Short, since nothing tells this process of the job's end. */
#define WAIT_STEPS 20
#define STEP_USEC (50 * USEC_PER_MSEC)

int piece_main(char **arguments) {
    OutputQuery query = {arguments[0], strtoll(arguments[1], NULL, 10), strtoll(arguments[2], NULL, 10),
                         streq(arguments[3], "1")};
    int steps = streq(arguments[4], "1") ? WAIT_STEPS : 0;
    static OutputPiece piece;
    output_file_read(&query, &piece);
    while (steps-- > 0 && !piece.problem[0] && piece.length == query.offset) {
        usleep(STEP_USEC);
        output_file_read(&query, &piece);
    }
    size_t size = offsetof(OutputPiece, data) + (size_t)piece.size;
    return fwrite(&piece, 1, size, stdout) == size && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
