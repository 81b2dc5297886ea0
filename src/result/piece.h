/* nigh-result --piece PATH OFFSET FRESH_AFTER MUST_OWN WAIT writes an OutputPiece to stdout, for ReadLog. */
#pragma once

#define PIECE_ARGUMENTS 5

/* Takes the arguments after --piece, and returns the exit status. */
int piece_main(char **arguments);
