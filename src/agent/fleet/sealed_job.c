#include "agent/fleet/sealed_job.h"

#include <inttypes.h>

#include "format/units.h"

#define ENV_PREFIX "NIGH_ENCRYPTED="

Seal sealed_job_seal(const SealKey *key, const SealedJob *job) {
    char id[24];
    snprintf(id, sizeof(id), "%" PRIu64, job->id);
    return seal_make(key, SEAL_PARTS("job", id, job->user, job->spec, job->origin));
}

int sealed_job_check(const SealKey *key, const SealedJob *job, const char *seal, Error *error) {
    if (job->user && job->spec && job->origin) {
        Seal expected = sealed_job_seal(key, job);
        if (seal_matches(&expected, seal))
            return 0;
    }
    return error_set(error, EBADMSG, "job %" PRIu64 " has a bad seal: it was altered in the fleet's database",
                     job->id);
}

/* The variables are encrypted together, each with its NUL. */
static char *encrypt_env(const SealKey *key, const Strv *env) {
    size_t size = 0;
    for (size_t i = 0; i < env->count; i++)
        size += strlen(env->items[i]) + 1;
    CLEANUP(freep) char *joined = NEW_ARRAY(char, size);
    char *end = joined;
    for (size_t i = 0; i < env->count; i++)
        end = stpcpy(end, env->items[i]) + 1;
    CLEANUP(freep) char *encrypted = seal_encrypt(key, "env", joined, size);
    return string_format(ENV_PREFIX "%s", encrypted);
}

static int decrypt_env(const SealKey *key, Strv *env, Error *error) {
    CLEANUP(freep) char *joined = NULL;
    size_t size = 0;
    if (env->count == 0)
        return 0;
    if (env->count > 1 || strncmp(env->items[0], ENV_PREFIX, strlen(ENV_PREFIX)) != 0 ||
        seal_decrypt(key, "env", env->items[0] + strlen(ENV_PREFIX), &joined, &size) < 0)
        return error_set(error, EBADMSG, "the job's --env cannot be decrypted");
    strv_clear(env);
    for (const char *variable = joined; variable < joined + size; variable += strlen(variable) + 1)
        strv_push(env, variable);
    return 0;
}

int sealed_job_open(const SealKey *key, const SealedJob *job, const char *seal, Spec *spec, Error *error) {
    int r;
    if ((r = sealed_job_check(key, job, seal, error)) < 0 ||
        (r = spec_parse(spec, job->spec, strlen(job->spec), error)) < 0)
        return r;
    return decrypt_env(key, &spec->env, error);
}

int sealed_spec_print(const SealKey *key, const Spec *spec, char **ret, Error *error) {
    CLEANUP(freep) char *encrypted = spec->env.count > 0 ? encrypt_env(key, &spec->env) : NULL;
    Spec shown = *spec;
    shown.env = (Strv){(char *[]){encrypted, NULL}, encrypted ? 1 : 0};
    json_auto_t *object = spec_to_json(&shown);
    CLEANUP(freep) char *line = json_print(object);
    if (strlen(line) > SPEC_LINE_MAX)
        return error_set(error, E2BIG, "a job cannot be larger than %s", format_size(SPEC_LINE_MAX).text);
    *ret = TAKE(line);
    return 0;
}

Seal sealed_origin_digest(const SealKey *key, const char *text) {
    return seal_make(key, SEAL_PARTS("origin", text));
}

char *sealed_origin_encrypt(const SealKey *key, const char *text) {
    return seal_encrypt(key, "origin", text, strlen(text));
}

int sealed_origin_open(const SealKey *key, const char *digest, const char *sealed, char **ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    if (sealed && seal_decrypt(key, "origin", sealed, &text, &(size_t){0}) >= 0) {
        Seal expected = sealed_origin_digest(key, text);
        if (seal_matches(&expected, digest)) {
            *ret = TAKE(text);
            return 0;
        }
    }
    return error_set(error, EBADMSG,
                     "the job's environment has a bad seal: it was altered in the fleet's database");
}
