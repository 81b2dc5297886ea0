/* An invitation to a fleet: a Membership and a checksum, in lines of base64 between two markers, so that it
 * survives being pasted and mailed. */
#pragma once

#include "format/membership.h"

#define HOST_NAME_BYTES_MAX 63

/* The caller frees it. */
char *invitation_print(const Membership *membership);
/* Text around the markers is passed over. */
int invitation_parse(const char *bytes, size_t size, Membership *ret, Error *error);

/* A host's name in a fleet, in small letters. The caller frees it. */
int parse_host_name(const char *text, char **ret, Error *error);
