#include "format/sealed_reports.h"

#include "base/memory.h"

static Seal seal_of(const SealKey *key, const char *host, const char *text) {
    return seal_make(key, SEAL_PARTS("reports", host, text));
}

json_t *reports_seal(const SealKey *key, const char *host, const json_t *reports) {
    CLEANUP(freep) char *text = json_print(reports);
    return must(json_pack("[ss]", text, seal_of(key, host, text).text));
}

json_t *reports_open(const SealKey *key, const char *host, const json_t *sealed) {
    const char *text = json_string_value(json_array_get(sealed, 0)) ?: "";
    Seal seal = seal_of(key, host, text);
    return seal_matches(&seal, json_string_value(json_array_get(sealed, 1))) ? json_loads(text, 0, NULL)
                                                                             : NULL;
}
