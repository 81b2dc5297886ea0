#include "format/report_text.h"

#include "format/units.h"

int report_percent(const json_t *record) {
    const json_t *fraction = json_object_get(json_object_get(record, "progress"), "fraction");
    /* 0.29 is a little less than 29 hundredths. */
    return json_is_number(fraction) ? (int)(json_number_value(fraction) * 100 + 1e-9) : -1;
}

char *report_describe(const json_t *record) {
    const char *text = json_string_value(json_object_get(json_object_get(record, "progress"), "text"));
    const json_t *left = json_object_get(record, "left_s");
    int percent = report_percent(record);
    if (percent < 0)
        return string_copy(text);
    usec_t seconds = (usec_t)MIN(json_number_value(left), usec_to_seconds(DURATION_MAX_USEC)) + 1;
    CLEANUP(freep)
    char *rest = json_is_number(left) && percent < 100
                     ? string_format(", %s left", format_duration(seconds * USEC_PER_SEC).text)
                     : NULL;
    return string_format("%d%%%s%s%s", percent, rest ?: "", text ? ": " : "", text ?: "");
}
