/* Signs and encrypts what a fleet's hosts send each other through its database. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEAL_BYTES 32

typedef struct SealKey {
    uint8_t bytes[SEAL_BYTES];
} SealKey;

/* In hexadecimal. */
typedef struct Seal {
    char text[2 * SEAL_BYTES + 1];
} Seal;

/* A key for one purpose, from which the first cannot be worked out. */
SealKey seal_derive(const SealKey *key, const char *purpose);

/* HMAC-SHA-256 of strings that end with a NULL. The first says what is signed, so that no seal fits a thing
 * of another kind. */
Seal seal_make(const SealKey *key, const char *const *parts);
#define SEAL_PARTS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The text may be NULL. */
bool seal_matches(const Seal *seal, const char *text);

/* AES-SIV, in base64: the same data and context give the same text. The context must be given again to
 * decrypt it. The caller frees the results. */
char *seal_encrypt(const SealKey *key, const char *context, const void *data, size_t size);
/* -EBADMSG if it was altered. The data is followed by a NUL that the size does not count. */
int seal_decrypt(const SealKey *key, const char *context, const char *text, char **ret, size_t *ret_size);
