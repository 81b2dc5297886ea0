#include "fleet/admin/credentials.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "fleet/url.h"
#include "format/membership.h"

#define CERTIFICATE_BEGINNING "-----BEGIN CERTIFICATE-----"
#define CERTIFICATE_ENDING "-----END CERTIFICATE-----"
/* In base64, the invitation must still fit. */
#define AUTHORITY_BYTES_MAX (MEMBERSHIP_BYTES_MAX / 2)

/* Not by way of /dev/stdin, which cannot be opened if it is a socket, as under ssh. */
static int read_input(char **ret, size_t *ret_size) {
    CLEANUP(freep) char *text = NEW_ARRAY(char, MEMBERSHIP_BYTES_MAX + 1);
    size_t size = fread(text, 1, MEMBERSHIP_BYTES_MAX + 1, stdin);
    if (ferror(stdin) || size > MEMBERSHIP_BYTES_MAX)
        return ferror(stdin) ? -errno : -EFBIG;
    *ret = TAKE(text);
    *ret_size = size;
    return 0;
}

int read_given_file(const char *path, char **ret, size_t *ret_size, Error *error) {
    int r = streq(path, "-") ? read_input(ret, ret_size)
                             : file_read(AT_FDCWD, path, MEMBERSHIP_BYTES_MAX, ret, ret_size);
    return r < 0 ? error_errno(error, r, "cannot read %s", streq(path, "-") ? "standard input" : path) : 0;
}

/* Only the certificates are kept, since the file may also hold a private key. */
static int read_authority(const char *path, char **ret, Error *error) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    Lines lines;
    int r = read_given_file(path, &bytes, &size, error);
    if (r < 0)
        return r;
    CLEANUP(strv_clear) Strv kept = {};
    bool is_inside = false;
    for (r = lines_open(&lines, bytes, size, error); r >= 0 && lines_next(&lines);) {
        CLEANUP(freep) char *line = text_trimmed(lines.text, lines.size);
        is_inside |= streq(line, CERTIFICATE_BEGINNING);
        if (is_inside && *line)
            strv_push_owned(&kept, string_format("%s\n", line));
        is_inside &= !streq(line, CERTIFICATE_ENDING);
    }
    CLEANUP(freep) char *authority = strv_join(&kept, "");
    if (!authority || is_inside)
        return error_set(error, EINVAL, "%s holds no whole certificate in PEM form", path);
    if (strlen(authority) > AUTHORITY_BYTES_MAX)
        return error_set(error, EFBIG, "%s holds too many certificates; give only the server's authority",
                         path);
    free(*ret);
    *ret = TAKE(authority);
    return 0;
}

int read_url(const char *text, const char *ca_path, char **ret_url, char **authority, Error *error) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = NULL;
    int r = url_parse(text, &options, error);
    if (r < 0)
        return r;
    const char *named = url_option(options, "sslrootcert");
    ca_path = ca_path ?: named && !streq(named, "system") ? named : NULL;
    if (ca_path && (r = read_authority(ca_path, authority, error)) < 0)
        return r;
    *ret_url = string_copy(text);
    url_set(ret_url, "sslrootcert", NULL);
    return 0;
}

static int read_password(const char *path, char **ret, Error *error) {
    CLEANUP(freep) char *bytes = NULL, *password = NULL;
    size_t size = 0;
    Lines lines;
    int r = read_given_file(path, &bytes, &size, error);
    if (r < 0)
        return r;
    if ((r = lines_open(&lines, bytes, size, error)) < 0)
        return error_prefix(error, r, "%s", path);
    while (lines_next(&lines)) {
        CLEANUP(freep) char *line = must(strndup(lines.text, lines.size));
        if (line[text_blanks(line)] == '\0')
            continue;
        if (password)
            return error_set(error, EINVAL, "%s has several lines; it must hold only the password", path);
        password = TAKE(line);
    }
    if (!password)
        return error_set(error, EINVAL, "%s holds no password", path);
    *ret = TAKE(password);
    return 0;
}

int add_password(char **url, const char *path, Error *error) {
    CLEANUP(freep) char *password = NULL, *user = url_get(*url, "user"), *given = url_get(*url, "password");
    int r = path ? read_password(path, &password, error) : 0;
    if (r < 0)
        return r;
    if (!path && !given && isatty(STDIN_FILENO)) {
        CLEANUP(freep) char *prompt = string_format("Password of the role %s: ", user);
        password = string_copy(getpass(prompt));
    }
    if (password)
        url_set(url, "password", password);
    return 0;
}
