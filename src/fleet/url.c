#include "fleet/url.h"

#include <arpa/inet.h>
#include <netdb.h>

#define EXAMPLE "write it like postgresql://USER@HOST/DATABASE"

const char *url_option(const PQconninfoOption *options, const char *keyword) {
    for (; options->keyword; options++)
        if (streq(options->keyword, keyword))
            return options->val && *options->val ? options->val : NULL;
    return NULL;
}

/* With a bare @ or / in it, a part of the password is taken for one of these, which messages do quote. */
static bool has_stray_password(const PQconninfoOption *options) {
    const char *host = url_option(options, "host") ?: "", *port = url_option(options, "port") ?: "";
    return (host[0] != '/' && strchr(host, '@')) || port[strspn(port, "0123456789,")] ||
           strchr(url_option(options, "dbname") ?: "", '@');
}

int url_parse(const char *url, PQconninfoOption **ret, Error *error) {
    char *complaint = NULL;
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = PQconninfoParse(url, &complaint);
    bool is_unknown = complaint && (strstr(complaint, "invalid URI query parameter") ||
                                    strstr(complaint, "invalid connection option"));
    PQfreemem(complaint);
    if (!options && is_unknown)
        return error_set(error, EINVAL,
                         "the database's URL has a parameter that libpq does not know; " EXAMPLE);
    if (!options)
        return error_set(error, EINVAL, "the database's URL cannot be read; " EXAMPLE);
    if (has_stray_password(options))
        return error_set(error, EINVAL,
                         "the database's URL has a bad port or a stray @; if its password has @ or /, give "
                         "that with --password-file");
    if (url_option(options, "service") || url_option(options, "passfile"))
        return error_set(error, EINVAL,
                         "the database's URL cannot name a service or a passfile, which other hosts lack");
    if (!url_option(options, "user"))
        return error_set(error, EINVAL, "the database's URL names no user; " EXAMPLE);
    if (!url_option(options, "dbname"))
        return error_set(error, EINVAL, "the database's URL names no database; " EXAMPLE);
    *ret = TAKE(options);
    return 0;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

/* No name but localhost counts, since whoever answers for it could give libpq another address next. */
static bool names_loopback(const char *name) {
    struct addrinfo hints = {.ai_flags = strcasecmp(name, "localhost") == 0 ? 0 : AI_NUMERICHOST}, *found;
    if (getaddrinfo(name, NULL, &hints, &found) != 0)
        return false;
    bool is_local = true;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next)
        is_local &= is_loopback(entry->ai_addr);
    freeaddrinfo(found);
    return is_local;
}

bool url_is_local(const PQconninfoOption *options) {
    CLEANUP(freep) char *hosts = string_copy(url_option(options, "host"));
    CLEANUP(freep) char *addresses = string_copy(url_option(options, "hostaddr"));
    for (char *next_host = hosts, *next_address = addresses; next_host || next_address;) {
        const char *host = strsep(&next_host, ",") ?: "", *address = strsep(&next_address, ",") ?: "";
        if (*address ? !names_loopback(address) : *host && *host != '/' && !names_loopback(host))
            return false;
    }
    return true;
}

char *url_get(const char *url, const char *keyword) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = must(PQconninfoParse(url, NULL));
    return string_copy(url_option(options, keyword));
}

void url_set(char **url, const char *keyword, const char *value) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = must(PQconninfoParse(*url, NULL));
    free(*url);
    size_t size;
    CLEANUP(fclosep) FILE *out = must(open_memstream(url, &size));
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *text = streq(option->keyword, keyword) ? value : option->val;
        if (!text)
            continue;
        fprintf(out, "%s%s='", ftell(out) > 0 ? " " : "", option->keyword);
        for (; *text; text++)
            fprintf(out, "%s%c", strchr("'\\", *text) ? "\\" : "", *text);
        fputc('\'', out);
    }
}

char *url_describe(const char *url) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = must(PQconninfoParse(url, NULL));
    return string_format("%s at %s", url_option(options, "dbname") ?: "",
                         url_option(options, "host") ?: url_option(options, "hostaddr") ?: "the local socket");
}
