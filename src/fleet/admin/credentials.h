/* What the administrator gives for reaching the database: a URL, passwords and certificates. Results are the
 * caller's to free. */
#pragma once

#include "base/error.h"

/* "-" is standard input. */
int read_given_file(const char *path, char **ret, size_t *ret_size, Error *error);

/* Checks the URL. The authority comes from `ca_path` or else the URL's sslrootcert, and stays as it is
 * without either. The URL is left without that file's name, which means nothing on another host. */
int read_url(const char *text, const char *ca_path, char **ret_url, char **authority, Error *error);

/* Puts the password from that file into the URL. Without a file it asks on the terminal, if the URL has no
 * password and there is one. */
int add_password(char **url, const char *path, Error *error);
