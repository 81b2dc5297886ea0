#include "format/health.h"

#include <arpa/inet.h>

#include "format/units.h"

static int parse_path(const char *text, Health *health, Error *error) {
    size_t length = strlen(text);
    if (length > HEALTH_PATH_MAX)
        return error_set(error, EINVAL, "the path is longer than %d bytes", HEALTH_PATH_MAX);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if (*byte <= ' ' || *byte > '~' || *byte == '#')
            return error_set(error, EINVAL,
                             "\"%s\" is not a path as a client sends it: write a space as %%20, and so on",
                             format_excerpt(text).text);
    memcpy(health->path, text, length);
    return 0;
}

static int parse_client(const char *text, Health *health, Error *error) {
    health->has_client = true;
    if (inet_pton(AF_INET6, text, &health->client) == 1)
        return 0;
    health->client = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (inet_pton(AF_INET, text, &health->client.s6_addr[12]) == 1)
        return 0;
    return error_set(error, EINVAL,
                     "\"%s\" is neither an HTTP path, such as /healthz, nor a client's IP address",
                     format_excerpt(text).text);
}

int health_parse(const char *text, Health *ret, Error *error) {
    Health health = {};
    int r = (text[0] == '/' ? parse_path : parse_client)(text, &health, error);
    if (r < 0)
        return r;
    *ret = health;
    return 0;
}
