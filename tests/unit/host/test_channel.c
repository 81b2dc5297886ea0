#include <poll.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "host/channel.h"
#include "host/parcel.h"
#include "testing.h"

static struct pollfd watched;
static Channel *channel;
static int peer_fd;
static int64_t received;
static bool ended;

static void on_packet(void *userdata, const Packet *packet) {
    assert_false(ended);
    if (packet)
        assert_int_equal(packet->message.value, received++);
    else
        ended = true;
}

static void watch(void *userdata, int socket_fd, uint32_t events) {
    watched = (struct pollfd){events ? socket_fd : -1, (short)events};
}

static int serve_once(void) {
    int count = poll(&watched, 1, 0);
    if (count > 0)
        channel_serve(channel, watched.revents);
    return count;
}

static int connect_pair(void **state) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return -1;
    peer_fd = ends[1];
    received = 0;
    ended = false;
    watch(NULL, ends[0], POLLIN);
    channel = channel_new(ends[0], &(ChannelHandlers){on_packet, watch}, NULL);
    return 0;
}

static int close_pair(void **state) {
    channel_free(channel);
    closep(&peer_fd);
    return 0;
}

static Message numbered(int64_t number) {
    return message_new(MESSAGE_WATCH, (AttemptId){1, 1}, number);
}

static void what_a_slow_peer_cannot_take_waits_in_order(void **state) {
    const int64_t count = 10000;
    for (int64_t i = 0; i < count; i++)
        channel_send(channel, numbered(i));
    int parcel_fd = parcel_pack(&(Strv){(char *[]){"last", NULL}, 1}, 1);
    assert_int_equal(channel_send_fds(channel, numbered(count), &parcel_fd, 1), 0);
    close(parcel_fd);

    CLEANUP(packet_clear) Packet packet = {};
    for (int64_t i = 0; i <= count; i++) {
        while (packet_receive(peer_fd, &packet) < 0)
            assert_int_equal(serve_once(), 1);
        assert_int_equal(packet.message.value, i);
    }
    CLEANUP(strv_clear) Strv strings = {};
    assert_int_equal(packet.fd_count, 1);
    assert_int_equal(parcel_unpack(packet.fds[0], &strings), 0);
    assert_string_equal(strings.items[0], "last");
    assert_int_equal(serve_once(), 0);
}

static void all_that_a_dead_peer_sent_comes_before_the_end(void **state) {
    channel_send(channel, numbered(0)); /* never read, which makes the close a reset */
    for (int64_t i = 0; i < 3; i++) {
        Message message = numbered(i);
        assert_int_equal(write(peer_fd, &message, sizeof(message)), sizeof(message));
    }
    closep(&peer_fd);
    while (serve_once() > 0)
        channel_send(channel, numbered(1));
    assert_int_equal(received, 3);
    assert_true(ended);
}

static void older_and_newer_peers_may_send_other_sizes(void **state) {
    const Message messages[] = {numbered(1), numbered(99)};
    assert_true(write(peer_fd, messages, offsetof(Message, value)) > 0);
    assert_true(write(peer_fd, messages, sizeof(messages)) > 0);
    while (serve_once() > 0)
        assert_false(ended);
    assert_int_equal(received, 2);
}

#define CHANNEL_TEST(test) cmocka_unit_test_setup_teardown(test, connect_pair, close_pair)

int main(void) {
    const struct CMUnitTest tests[] = {
        CHANNEL_TEST(what_a_slow_peer_cannot_take_waits_in_order),
        CHANNEL_TEST(all_that_a_dead_peer_sent_comes_before_the_end),
        CHANNEL_TEST(older_and_newer_peers_may_send_other_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
