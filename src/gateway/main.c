/* nigh-gateway: its options, and what it opens before it gives up root. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <getopt.h>
#include <sys/un.h>

#include "api/client.h"
#include "base/file.h"
#include "base/log.h"
#include "format/units.h"
#include "gateway/routes.h"

#define PEM_BYTES_MAX ((size_t)1 << 20)

static const char help[] =
    "Usage: nigh-gateway [OPTION...]\n"
    "\n"
    "Serves nigh's HTTP interface, dashboard, metrics and OwnTracks endpoint, and prints its URL.\n"
    "Callers need a token from `nigh token create`.\n"
    "\n"
    "Options:\n"
    "  --listen ADDRESS:PORT  default: 127.0.0.1:7464; port 0 takes a free one\n"
    "  --tls-cert FILE        the certificate chain, in PEM; needed for any address but loopback\n"
    "  --tls-key FILE         its key\n"
    "  --host NAME            also answer to this name, behind a proxy; may be repeated\n"
    "  --socket PATH          the agent's socket (default: $NIGH_SOCKET)\n"
    "  --user NAME            whom root becomes (default: nigh-gateway)\n"
    "  --rate N               requests a second from one client (default: 200)\n"
    "  --idle TIME            for a request to arrive, or an answer to move (default: 15s)\n"
    "  --routes               list the routes\n"
    "  -h, --help             print this\n";

static const struct option options[] = {
    {"listen", required_argument, NULL, 'l'},
    {"tls-cert", required_argument, NULL, 'c'},
    {"tls-key", required_argument, NULL, 'k'},
    {"host", required_argument, NULL, 'n'},
    {"socket", required_argument, NULL, 's'},
    {"user", required_argument, NULL, 'u'},
    {"rate", required_argument, NULL, 'r'},
    {"idle", required_argument, NULL, 'i'},
    {"routes", no_argument, NULL, 'R'},
    {"help", no_argument, NULL, 'h'},
    {},
};

static void gateway_clear(Gateway *gateway) {
    free(gateway->settings.certificate);
    free(gateway->settings.key);
    strv_clear(&gateway->settings.hosts);
    agent_socket_clear(&gateway->agent);
}

bool address_is_loopback(const Address *address) {
    return address->any.sa_family == AF_INET ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                             : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static int parse_address(const char *text, Address *ret, Error *error) {
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (colon && parse_integer(colon + 1, 0, UINT16_MAX, &port, error) >= 0) {
        bool v6 = text[0] == '[' && colon[-1] == ']';
        CLEANUP(freep) char *host = must(strndup(text + v6, (size_t)(colon - text) - (v6 ? 2 : 0)));
        *ret = v6 ? (Address){.v6 = {AF_INET6, htons((uint16_t)port)}}
                  : (Address){.v4 = {AF_INET, htons((uint16_t)port)}};
        if (inet_pton(ret->any.sa_family, streq(host, "localhost") ? "127.0.0.1" : host,
                      v6 ? (void *)&ret->v6.sin6_addr : &ret->v4.sin_addr) == 1)
            return 0;
    }
    return error_set(error, EINVAL, "\"%s\" is not an address and port such as 127.0.0.1:7464 or [::1]:7464",
                     format_excerpt(text).text);
}

static int read_pem(const char *path, char **text, Error *error) {
    free(TAKE(*text));
    int r = file_read(AT_FDCWD, path, PEM_BYTES_MAX, text, &(size_t){0});
    return r < 0 ? error_errno(error, r, "cannot read %s", path) : 0;
}

/* Positive if the option was all that there is to do. */
static int set_option(Settings *settings, int letter, const char *value, Error *error) {
    switch (letter) {
    case 'l':
        return parse_address(value, &settings->address, error);
    case 'c':
        return read_pem(value, &settings->certificate, error);
    case 'k':
        return read_pem(value, &settings->key, error);
    case 'n':
        strv_push(&settings->hosts, value);
        return 0;
    case 's':
        settings->socket = value;
        return 0;
    case 'u':
        settings->user = value;
        return 0;
    case 'r':
        return parse_integer(value, 1, USEC_PER_SEC, &settings->requests_per_s, error);
    case 'i':
        if (parse_duration(value, &settings->idle_usec, error) < 0)
            return -EINVAL;
        return settings->idle_usec < USEC_PER_SEC || settings->idle_usec > USEC_PER_HOUR
                   ? error_set(error, EINVAL, "must be from 1s to 1h")
                   : 0;
    case 'R':
        for (const Route *route = routes; route->path; route++)
            printf("%s %s\n", route->verb, route->path);
        return 1;
    default:
        fputs(help, stdout);
        return 1;
    }
}

static int read_options(Settings *settings, int argc, char **argv, Error *error) {
    opterr = 0;
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "h", options, &index)) >= 0;) {
        if (letter == '?')
            return error_set(error, EINVAL, "%s is unknown or lacks its value; see nigh-gateway --help",
                             format_excerpt(argv[optind - 1]).text);
        int r = set_option(settings, letter, optarg, error);
        if (r != 0)
            return r < 0 ? error_prefix(error, r, "--%s", options[index].name) : r;
    }
    if (optind < argc)
        return error_set(error, EINVAL, "unexpected argument \"%s\"", format_excerpt(argv[optind]).text);
    if (!settings->key != !settings->certificate)
        return error_set(error, EINVAL, "--tls-cert and --tls-key go together");
    if (!settings->key && !address_is_loopback(&settings->address))
        return error_set(error, EINVAL,
                         "an address other than loopback needs --tls-cert and --tls-key, or "
                         "tokens would cross the network in the clear");
    if (strlen(settings->socket) >= sizeof((struct sockaddr_un){}.sun_path))
        return error_set(error, EINVAL, "the socket's path is too long: %s", settings->socket);
    return 0;
}

static int open_port(const Address *address, Error *error) {
    CLEANUP(closep) int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, sizeof(*address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno(error, -errno, "cannot listen on port %d", ntohs(address->v4.sin_port));
    return take_fd(&fd);
}

int main(int argc, char **argv) {
    CLEANUP(freep) char *agent_socket = client_default_socket();
    CLEANUP(gateway_clear)
    Gateway gateway = {
        .settings = {.socket = agent_socket, .requests_per_s = 200, .idle_usec = 15 * USEC_PER_SEC}};
    Error error;
    parse_address("127.0.0.1:7464", &gateway.settings.address, &error);
    int r = read_options(&gateway.settings, argc, argv, &error);
    if (r < 0)
        log_error("%s", error.message);
    if (r != 0)
        return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;
    gateway.agent.path = gateway.settings.socket;
    int fd = open_port(&gateway.settings.address, &error);
    if (fd >= 0 && privileges_drop(&gateway, &error) >= 0 && server_run(&gateway, fd, &error) >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}
