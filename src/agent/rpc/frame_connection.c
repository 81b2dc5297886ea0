#include "agent/rpc/frame_connection.h"

#include <sys/epoll.h>

#include "agent/rpc/methods.h"

typedef struct Reply {
    Link link;
    Frame frame;
} Reply;

struct FrameConnection {
    Frame incoming;
    List unsent;
    bool gone; /* a reply could not be sent, so the calls that it left behind are not worth making */
};

static void reply_free(FrameConnection *frames, Reply *reply) {
    list_remove(&frames->unsent, &reply->link);
    frame_clear(&reply->frame);
    free(reply);
}

void frame_connection_free(FrameConnection *frames) {
    if (!frames)
        return;
    list_foreach (Reply, reply, &frames->unsent, link) {
        reply_free(frames, reply);
    }
    frame_clear(&frames->incoming);
    free(frames);
}

/* Nothing is read from a client until it has taken its replies. */
static void send_replies(Client *client) {
    FrameConnection *frames = client->frames;
    list_foreach (Reply, reply, &frames->unsent, link) {
        int r = frame_send(client->fd, &reply->frame, NULL);
        if (r == 0)
            break;
        frames->gone |= r < 0;
        client->unsent_bytes -= reply->frame.head.size;
        reply_free(frames, reply);
    }
    sd_event_source_set_io_events(client->source, frames->unsent.count > 0 ? EPOLLOUT : EPOLLIN);
}

void frame_connection_reply(Client *client, uint32_t serial, const char *error_name, const char *text) {
    Reply *reply = NEW(Reply);
    reply->frame = frame_new(serial, (const char *const[]){error_name, text, NULL});
    client->unsent_bytes += reply->frame.head.size;
    list_append(&client->frames->unsent, &reply->link);
    send_replies(client);
}

static int admit_frame(Client *client, Error *error) {
    const Frame *frame = &client->frames->incoming;
    if (frame->head.size > MESSAGE_BYTES_MAX)
        return error_set(error, E2BIG, "a call has at most %zu MiB", MESSAGE_BYTES_MAX >> 20);
    client->unfinished_bytes = frame->head.size + frame->fd_count * DESCRIPTOR_BYTES;
    return client_check_admitted(client, NULL, error) ?: client_check_memory(client, 0, error);
}

static int read_call(Client *client) {
    Frame *frame = &client->frames->incoming;
    int r = frame_receive_head(client->fd, frame);
    Error error;
    /* The head has been seen, though it stays unread. */
    if (r == -EMFILE || r == -ETOOMANYREFS) {
        error_format(&error, "cannot take the call's descriptors: %s",
                     r == -EMFILE ? strerror(EMFILE) : "too many that you sent earlier are slow to close");
        request_fail(client, &(Request){.frame = *frame}, -EDQUOT, &error);
    }
    if (r <= 0)
        return r;
    if (!frame->body && (r = admit_frame(client, &error)) < 0) {
        request_fail(client, &(Request){.frame = *frame}, r, &error);
        return r;
    }
    if ((r = frame_receive(client->fd, frame)) <= 0)
        return r;
    if ((r = client_check_admitted(client, frame_string(frame, 0) ?: "", &error)) < 0) {
        request_fail(client, &(Request){.frame = *frame}, r, &error);
        return r;
    }
    Request request = {.frame = *frame, .bytes = client->unfinished_bytes};
    *frame = (Frame){};
    client->unfinished_bytes = 0;
    methods_call(client, request);
    return 0;
}

static void serve(Client *client) {
    if (client->frames->unsent.count > 0)
        send_replies(client);
    else if (client->frames->gone || read_call(client) < 0)
        client_drop(client);
}

void frame_connection_start(Client *client) {
    client->frames = NEW(FrameConnection);
    client->serve = serve;
    serve(client);
}
