/* Tells the requests that a server gets from its health checks, and from the replies to its own requests.
 * These programs are attached to each server's cgroup, and let every packet pass. */
#include <linux/bpf.h>
#include <linux/in.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "traffic_map.h"

#define PACKET_PASS 1
#define RING_BYTES 65536
#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
    __type(key, __u64);
    __type(value, struct server_traffic);
} servers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

enum role {
    ROLE_UNKNOWN,
    ROLE_SERVER,
    ROLE_CLIENT,
};

struct flow {
    __u8 role;
    __u8 has_request; /* so what it sends is an answer */
    __u8 is_in_check; /* a health check has begun, and has no answer yet */
    __u16 asked_port; /* of a client's last datagram */
    __u64 asked_at;   /* 0 unless a client waits for a reply */
};

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct flow);
} flows SEC(".maps");

struct headers {
    bool is_version_4;
    __u8 protocol, tcp_flags;
    __u16 peer_port, own_port; /* in network order */
    __u32 peer[4], own[4];     /* an IPv4 address is mapped */
    __u32 length;
};

static __always_inline bool read_addresses(struct __sk_buff *packet, bool sent, struct headers *headers) {
    __u8 ip[10];
    __u32 *source = sent ? headers->own : headers->peer, *destination = sent ? headers->peer : headers->own;
    if (bpf_skb_load_bytes(packet, 0, ip, sizeof(ip)) != 0)
        return false;
    headers->is_version_4 = ip[0] >> 4 == 4;
    headers->length = headers->is_version_4 ? (ip[0] & 0xf) * 4 : 40;
    if (!headers->is_version_4)
        return bpf_skb_load_bytes(packet, 8, source, 16) == 0 &&
               bpf_skb_load_bytes(packet, 24, destination, 16) == 0;
    source[2] = destination[2] = bpf_htonl(0xffff);
    return bpf_skb_load_bytes(packet, 12, &source[3], 4) == 0 &&
           bpf_skb_load_bytes(packet, 16, &destination[3], 4) == 0;
}

/* Behind IPv6's extension headers the ports are misread, and a packet then counts as having a payload. */
static __always_inline bool read_headers(struct __sk_buff *packet, bool sent, struct headers *headers) {
    __u16 ports[2];
    __u8 tcp[2];
    if (!read_addresses(packet, sent, headers) ||
        bpf_skb_load_bytes(packet, headers->length, ports, sizeof(ports)) != 0)
        return false;
    headers->own_port = sent ? ports[0] : ports[1];
    headers->peer_port = sent ? ports[1] : ports[0];
    if (headers->protocol == IPPROTO_UDP)
        return true;
    if (headers->protocol != IPPROTO_TCP || bpf_skb_load_bytes(packet, headers->length + 12, tcp, 2) != 0)
        return false;
    headers->length += (tcp[0] >> 4) * 4;
    headers->tcp_flags = tcp[1];
    return true;
}

static __always_inline void note_exchange(struct server_traffic *server) {
    __u64 now = bpf_ktime_get_ns(), before = server->exchange_at;
    server->exchange_at = now;
    if (server->gap_nsec > 0 && now >= before + server->gap_nsec)
        bpf_ringbuf_output(&ring, server->name, sizeof(server->name), 0);
}

static __always_inline bool is_from_checker(const struct server_traffic *server,
                                            const struct headers *headers) {
    const __u32 *client = server->health_client, *peer = headers->peer;
    return server->has_health_client && client[0] == peer[0] && client[1] == peer[1] &&
           client[2] == peer[2] && client[3] == peer[3];
}

/* "GET /path " or "HEAD /path?", at the start of the payload. */
static __always_inline bool asks_for_health_path(struct __sk_buff *packet,
                                                 const struct server_traffic *server, __u32 offset) {
    __u64 length = server->health_path_length;
    __u32 method;
    char path[TRAFFIC_PATH_MAX + 1] = {};
    if (length == 0 || length > TRAFFIC_PATH_MAX || bpf_skb_load_bytes(packet, offset, &method, 4) != 0)
        return false;
    bool is_head = method == bpf_htonl('H' << 24 | 'E' << 16 | 'A' << 8 | 'D');
    if ((!is_head && method != bpf_htonl('G' << 24 | 'E' << 16 | 'T' << 8 | ' ')) ||
        bpf_skb_load_bytes(packet, offset + (is_head ? 5 : 4), path, length + 1) != 0)
        return false;
    for (__u64 i = 0; i < TRAFFIC_PATH_MAX && i < length; i++)
        if (path[i] != server->health_path[i])
            return false;
    return path[length] == ' ' || path[length] == '?';
}

/* With no peer's port, the lookup finds only a listener. That holds for a connection older than the probes.
 */
static __always_inline bool has_listener(struct __sk_buff *packet, const struct headers *headers) {
    struct bpf_sock_tuple tuple = {};
    struct bpf_sock *found;
    if (headers->is_version_4) {
        tuple.ipv4.daddr = headers->own[3];
        tuple.ipv4.dport = headers->own_port;
        found = bpf_sk_lookup_tcp(packet, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS, 0);
    } else {
        __builtin_memcpy(tuple.ipv6.daddr, headers->own, sizeof(headers->own));
        tuple.ipv6.dport = headers->own_port;
        found = bpf_sk_lookup_tcp(packet, &tuple, sizeof(tuple.ipv6), BPF_F_CURRENT_NETNS, 0);
    }
    if (!found)
        return false;
    bpf_sk_release(found);
    return true;
}

/* The count begins again when it is stale, or a connection that is never answered would stay in it. */
static __always_inline void follow_client(struct server_traffic *server, struct flow *flow, bool asks) {
    if (asks == (flow->asked_at > 0))
        return;
    if (!asks) {
        if (flow->asked_at >= server->awaits_at)
            __sync_fetch_and_add(&server->awaited, -1);
        flow->asked_at = 0;
        return;
    }
    flow->asked_at = bpf_ktime_get_ns();
    if (server->awaited <= 0 || flow->asked_at > server->awaits_at + TRAFFIC_PATIENCE_NSEC) {
        server->awaited = 0;
        server->awaits_at = flow->asked_at;
    }
    __sync_fetch_and_add(&server->awaited, 1);
}

static __always_inline void take_request(struct __sk_buff *packet, struct server_traffic *server,
                                         struct flow *flow, const struct headers *headers) {
    if (flow->is_in_check)
        return;
    flow->is_in_check =
        is_from_checker(server, headers) || asks_for_health_path(packet, server, headers->length);
    flow->has_request = !flow->is_in_check;
    if (flow->has_request)
        note_exchange(server);
    else
        __sync_fetch_and_add(&server->visits, 1);
}

static __always_inline void follow_tcp(struct __sk_buff *packet, struct server_traffic *server,
                                       struct flow *flow, const struct headers *headers, bool sent) {
    bool has_payload = packet->len > headers->length, ends = headers->tcp_flags & (TCP_FIN | TCP_RST);
    if (flow->role == ROLE_UNKNOWN && sent && headers->tcp_flags & TCP_SYN)
        flow->role = ROLE_CLIENT;
    else if (flow->role == ROLE_UNKNOWN && has_payload)
        flow->role = has_listener(packet, headers) ? ROLE_SERVER : ROLE_CLIENT;

    if (flow->role == ROLE_CLIENT) {
        if (has_payload || ends || headers->tcp_flags & TCP_SYN)
            follow_client(server, flow, sent && !ends);
    } else if (has_payload && !sent) {
        take_request(packet, server, flow, headers);
    } else if (has_payload) {
        flow->is_in_check = false;
        if (flow->has_request)
            note_exchange(server);
    }
}

/* A socket is a client's while it sends first, and hears only from the port that it sent to. */
static __always_inline void follow_udp(struct server_traffic *server, struct flow *flow,
                                       const struct headers *headers, bool sent) {
    if (sent && flow->role != ROLE_SERVER) {
        flow->role = ROLE_CLIENT;
        flow->asked_port = headers->peer_port;
    }
    if (flow->role == ROLE_CLIENT && flow->asked_port == headers->peer_port)
        return;
    flow->role = ROLE_SERVER;
    if (is_from_checker(server, headers)) {
        __sync_fetch_and_add(&server->visits, !sent);
        return;
    }
    if (sent) {
        server->answers_datagrams = true;
        __sync_fetch_and_add(&server->owed, -1);
    } else {
        __u64 now = bpf_ktime_get_ns();
        if (server->owed < 0 || now > server->owes_at + TRAFFIC_PATIENCE_NSEC)
            server->owed = 0;
        server->owes_at = now;
        __sync_fetch_and_add(&server->owed, 1);
    }
    note_exchange(server);
}

static __always_inline void follow(struct __sk_buff *packet, bool sent) {
    struct server_traffic *server = bpf_get_local_storage(&servers, 0);
    if (!sent)
        __sync_fetch_and_add(&server->packets, 1);
    struct bpf_sock *socket = packet->sk;
    if (!socket || !(socket = bpf_sk_fullsock(socket)))
        return;
    struct headers headers = {.protocol = socket->protocol};
    if (!read_headers(packet, sent, &headers))
        return;

    /* A listener gets the handshake, whose last packet may have a payload. */
    struct flow passing = {ROLE_SERVER}, *flow = &passing;
    if (headers.protocol != IPPROTO_TCP || socket->state != BPF_TCP_LISTEN)
        flow = bpf_sk_storage_get(&flows, socket, NULL, BPF_SK_STORAGE_GET_F_CREATE) ?: flow;
    else if (!sent && headers.tcp_flags & TCP_SYN)
        __sync_fetch_and_add(&server->visits, 1);
    if (headers.protocol == IPPROTO_TCP) {
        follow_tcp(packet, server, flow, &headers, sent);
        return;
    }
    if (sent && flow->role == ROLE_UNKNOWN && socket->state != BPF_TCP_ESTABLISHED)
        __sync_fetch_and_add(&server->udp_clients, 1);
    follow_udp(server, flow, &headers, sent);
}

SEC("cgroup_skb/ingress")
int server_receives(struct __sk_buff *packet) {
    follow(packet, false);
    return PACKET_PASS;
}

SEC("cgroup_skb/egress")
int server_sends(struct __sk_buff *packet) {
    follow(packet, true);
    return PACKET_PASS;
}
