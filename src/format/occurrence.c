#include "format/occurrence.h"

#include <inttypes.h>

void occurrence_clear(Occurrence *occurrence) {
    free(occurrence->id);
    free(occurrence->summary);
    free(occurrence->location);
    *occurrence = (Occurrence){};
}

void occurrences_clear(Occurrences *occurrences) {
    for (size_t i = 0; i < occurrences->count; i++)
        occurrence_clear(&occurrences->items[i]);
    free(occurrences->items);
    *occurrences = (Occurrences){};
}

/* FNV-1a */
uint64_t occurrence_hash(const char *text) {
    uint64_t value = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        value = (value ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return value;
}

char *occurrence_alias(const Occurrence *occurrence) {
    return string_format("%016" PRIx64 "@%" PRId64, occurrence_hash(occurrence->summary),
                         occurrence->start / USEC_PER_SEC);
}

json_t *occurrences_to_report(const Occurrences *occurrences) {
    json_t *list = must(json_array());
    for (size_t i = 0; i < occurrences->count; i++) {
        const Occurrence *item = &occurrences->items[i];
        json_array_append_new(list, must(json_pack("[sssII]", item->id, item->summary, item->location,
                                                   (json_int_t)(item->start / USEC_PER_SEC),
                                                   (json_int_t)(item->end / USEC_PER_SEC))));
    }
    return list;
}

int occurrences_from_report(const json_t *list, Occurrences *ret) {
    if (!json_is_array(list) || json_array_size(list) > OCCURRENCES_REPORTED_MAX)
        return -EINVAL;
    CLEANUP(occurrences_clear) Occurrences all = {NEW_ARRAY(Occurrence, json_array_size(list))};
    while (all.count < json_array_size(list)) {
        const char *id, *summary, *location;
        json_int_t start, end;
        if (json_unpack(json_array_get(list, all.count), "[sssII!]", &id, &summary, &location, &start, &end) <
                0 ||
            strlen(id) > OCCURRENCE_ID_MAX || strlen(summary) > OCCURRENCE_TEXT_MAX ||
            strlen(location) > OCCURRENCE_TEXT_MAX || start < -YEAR_10000_SEC || end < start ||
            end > YEAR_10000_SEC)
            return -EINVAL;
        all.items[all.count++] = (Occurrence){string_copy(id), string_copy(summary), string_copy(location),
                                              start * USEC_PER_SEC, end * USEC_PER_SEC};
    }
    *ret = (Occurrences){TAKE(all.items), all.count};
    all.count = 0;
    return 0;
}
