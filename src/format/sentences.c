#include "format/sentences.h"

#include "base/text.h"

void say(json_t *sentences, char *sentence) {
    CLEANUP(freep) char *bytes = sentence, *text = text_lossy(bytes);
    json_array_append_new(sentences, json_string(text));
}

char *name_jobs(const json_t *ids) {
    char *text = NULL;
    size_t size, count = json_array_size(ids), listed = MIN(count, JOBS_LISTED_MAX);
    FILE *out = must(open_memstream(&text, &size));
    fputs(count == 1 ? "job " : "jobs ", out);
    for (size_t i = 0; i < listed; i++)
        fprintf(out, "%s%lld",
                i == 0           ? ""
                : i + 1 == count ? " and "
                                 : ", ",
                json_integer_value(json_array_get(ids, i)));
    if (count > listed)
        fprintf(out, " and %zu more", count - listed);
    fclose(out);
    return text;
}
