/* nigh-setup: see host/setup_protocol.h. */
#include "host/parcel.h"
#include "host/setup_protocol.h"
#include "setup/load_probes.h"
#include "setup/load_traffic.h"
#include "setup/scope.h"

int main(void) {
    CLEANUP(packet_clear) Packet request = {}, answer = {.fds = {-1}, .fd_count = 1};
    if (packet_receive(STDIN_FILENO, &request) <= 0) {
        fputs(SETUP_PROGRAM " is run by nigh-keeper, and has no other use.\n", stderr);
        return EXIT_USAGE;
    }
    Error error;
    int r = request.message.type == SETUP_SCOPE     ? scope_ensure(getppid(), request.message.value, &error)
            : request.message.type == SETUP_TRAFFIC ? load_traffic(&answer, &error)
                                                    : load_probes(&request, &answer, &error);
    char *message = error.message;
    answer.fds[0] = parcel_pack(&(Strv){&message, r < 0}, 1);
    return packet_send(STDIN_FILENO, answer.message, answer.fds, answer.fd_count) < 0;
}
