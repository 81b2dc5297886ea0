#include "keeper/dormant.h"

#include <fcntl.h>

#include "keeper/run_private.h"

static AttemptId dormant_id(const Ports *ports) {
    return (AttemptId){ports->state.job, ports->state.dormant_attempt};
}

/* Yields its spawn message. */
static Packet take_dormant(Ports *ports) {
    PortsState *state = &ports->state;
    Packet packet = {message_new(MESSAGE_SPAWN, dormant_id(ports), 0),
                     {state->request_fd, state->input_fd},
                     (state->request_fd > 0) + (state->input_fd > 0)};
    for (size_t i = 0; i < state->count; i++)
        watch_stop(&ports->watches[i].watch);
    state->dormant_attempt = state->request_fd = state->input_fd = 0;
    ports->is_tentative = false;
    return packet;
}

static void forget(Ports *ports) {
    Packet packet = take_dormant(ports);
    packet_clear(&packet);
}

static void start(Ports *ports) {
    CLEANUP(packet_clear) Packet packet = take_dormant(ports);
    if (!ports->keeper->quitting)
        run_spawn(ports->keeper, &packet);
}

static void on_traffic(Watch *watch, uint32_t events) {
    start(CONTAINER_OF(watch, PortWatch, watch)->ports);
}

static void await_traffic(Ports *ports) {
    ports->is_tentative = ports->state.is_resting = false;
    int r = ports_need_server(ports) ? -EBUSY : 0;
    for (size_t i = 0; r >= 0 && i < ports->state.count; i++) {
        ports->watches[i].ports = ports;
        r = watch_start(&ports->keeper->loop, &ports->watches[i].watch, ports->state.fds[i], EPOLLIN,
                        on_traffic);
    }
    if (r < 0)
        start(ports);
    else
        keeper_tell(ports->keeper, message_new(MESSAGE_DORMANT, dormant_id(ports), 0));
}

/* False if it cannot be kept, and must start now. */
static bool keep(Ports *ports, const Packet *packet) {
    PortsState *state = &ports->state;
    int *copies[] = {&state->request_fd, &state->input_fd};
    bool is_kept = packet->fd_count > 0 && packet->fd_count <= COUNT_OF(copies);
    for (size_t i = 0; is_kept && i < packet->fd_count; i++) {
        *copies[i] = MAX(fcntl(packet->fds[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1), 0);
        is_kept = *copies[i] > 0;
    }
    if (!is_kept) {
        forget(ports);
        state->is_resting = false;
        return false;
    }
    state->dormant_attempt = packet->message.attempt;
    ports->is_tentative = packet->message.value;
    if (!ports->is_tentative)
        await_traffic(ports);
    return true;
}

static void end_unstarted(Ports *ports, uint8_t stop_note) {
    Run state = run_blank(ports->keeper, dormant_id(ports));
    state.end.stopped = true;
    state.end.stop_note = stop_note;
    forget(ports);
    run_abort(run_hold(ports->keeper, &state), ENDING_EXITED, 0);
}

/* SIGTERM ends a frozen server at once, unless it has a handler. Then it is thawed, and the gate keeps it
 * from accepting what it might not live to answer. */
static void retire(Run *run, Ports *ports, const StopBody *stop) {
    if (!run || run->phase != RUN_ALIVE || run->end.stopped)
        return;
    ports = ports ?: ports_hold(run->keeper, &(PortsState){run->id.job});
    ports_set_gate(ports, true);
    if (ports_need_server(ports) || !sleepers_is_undisturbed(&run->keeper->sleepers, run->id)) {
        ports_set_gate(ports, false);
        return;
    }
    ports->state.is_resting = true;
    run->end.stop_note = stop->note;
    run_stop(run, stop->grace_usec);
}

static void handle_for_dormant(Ports *ports, const Message *message) {
    if (message->type == MESSAGE_PROCEED && ports->is_tentative)
        await_traffic(ports);
    else if (message->type == MESSAGE_STOP)
        end_unstarted(ports, message->stop.note);
}

bool dormant_handle(Keeper *keeper, const Packet *packet) {
    const Message *message = &packet->message;
    if (message->attempt & ATTEMPT_HELPER)
        return false;
    Ports *ports = ports_find(keeper, message->job);
    if (message->type == MESSAGE_RETIRE) {
        retire(run_find(keeper, message_id(message)), ports, &message->stop);
        return true;
    }
    if (!ports)
        return false;
    if (message->type == MESSAGE_UNLISTEN) {
        forget(ports);
        ports_drop(ports);
        return true;
    }
    if (ports->state.dormant_attempt > 0 && ports->state.dormant_attempt == message->attempt) {
        handle_for_dormant(ports, message);
        return true;
    }
    if (message->type == MESSAGE_STOP)
        ports->state.is_resting = false;
    if (message->type != MESSAGE_SPAWN || run_find(keeper, message_id(message)))
        return false;
    forget(ports);
    return ports->state.is_resting && keep(ports, packet);
}

void dormant_discard_tentative(Keeper *keeper) {
    list_foreach (Ports, ports, &keeper->ports, link)
        if (ports->is_tentative)
            forget(ports);
}

size_t dormant_list(const Keeper *keeper, Strv *names) {
    size_t count = 0;
    list_foreach (Ports, ports, &keeper->ports, link) {
        count += ports->state.dormant_attempt > 0;
        if (names && ports->state.dormant_attempt > 0)
            strv_push(names, attempt_name(dormant_id(ports)).text);
    }
    return count;
}

void dormant_report(Keeper *keeper) {
    list_foreach (Ports, ports, &keeper->ports, link) {
        if (ports->state.dormant_attempt > 0)
            keeper_tell(keeper, message_new(MESSAGE_DORMANT, dormant_id(ports), 0));
        if (ports->state.job != 0)
            keeper_tell(keeper, message_new(MESSAGE_PORTS, (AttemptId){ports->state.job}, 0));
    }
}

void dormant_resume(Keeper *keeper, const PortsState *state) {
    Ports *ports = ports_hold(keeper, state);
    if (state->dormant_attempt > 0)
        await_traffic(ports);
}

void dormant_close(Keeper *keeper) {
    list_foreach (Ports, ports, &keeper->ports, link)
        forget(ports);
    ports_free_all(keeper);
}
