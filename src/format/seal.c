#include "format/seal.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/siv-cmac.h>

#include "format/json.h"

/* Nettle wants one, and SIV is safe without. */
static const uint8_t nonce[1];

static void digest_parts(const SealKey *key, const char *const *parts, uint8_t ret[SEAL_BYTES]) {
    struct hmac_sha256_ctx hmac;
    hmac_sha256_set_key(&hmac, sizeof(key->bytes), key->bytes);
    for (; *parts; parts++)
        hmac_sha256_update(&hmac, strlen(*parts) + 1, (const uint8_t *)*parts);
    hmac_sha256_digest(&hmac, SEAL_BYTES, ret);
}

SealKey seal_derive(const SealKey *key, const char *purpose) {
    SealKey derived;
    digest_parts(key, SEAL_PARTS("key", purpose), derived.bytes);
    return derived;
}

Seal seal_make(const SealKey *key, const char *const *parts) {
    uint8_t digest[SEAL_BYTES];
    digest_parts(key, parts, digest);
    Seal seal = {};
    base16_encode_update(seal.text, sizeof(digest), digest);
    return seal;
}

bool seal_matches(const Seal *seal, const char *text) {
    return text && strlen(text) == sizeof(seal->text) - 1 && memeql_sec(seal->text, text, sizeof(seal->text));
}

static void begin_cipher(struct siv_cmac_aes128_ctx *cipher, const SealKey *key) {
    siv_cmac_aes128_set_key(cipher, seal_derive(key, "cipher").bytes);
}

char *seal_encrypt(const SealKey *key, const char *context, const void *data, size_t size) {
    struct siv_cmac_aes128_ctx cipher;
    begin_cipher(&cipher, key);
    CLEANUP(freep) uint8_t *hidden = NEW_ARRAY(uint8_t, size + SIV_DIGEST_SIZE);
    siv_cmac_aes128_encrypt_message(&cipher, sizeof(nonce), nonce, strlen(context), (const uint8_t *)context,
                                    size + SIV_DIGEST_SIZE, hidden, data);
    return base64_encode(hidden, size + SIV_DIGEST_SIZE);
}

int seal_decrypt(const SealKey *key, const char *context, const char *text, char **ret, size_t *ret_size) {
    CLEANUP(freep) char *hidden = NULL;
    size_t size = 0;
    if (!text || base64_decode(text, &hidden, &size) < 0 || size < SIV_DIGEST_SIZE)
        return -EBADMSG;
    size -= SIV_DIGEST_SIZE;
    struct siv_cmac_aes128_ctx cipher;
    begin_cipher(&cipher, key);
    CLEANUP(freep) char *data = NEW_ARRAY(char, size + 1);
    if (!siv_cmac_aes128_decrypt_message(&cipher, sizeof(nonce), nonce, strlen(context),
                                         (const uint8_t *)context, size, (uint8_t *)data, (uint8_t *)hidden))
        return -EBADMSG;
    *ret = TAKE(data);
    *ret_size = size;
    return 0;
}
