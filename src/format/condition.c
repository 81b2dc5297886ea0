#include "format/condition.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/strv.h"
#include "base/text.h"
#include "format/moment.h"
#include "format/spec.h"
#include "format/units.h"

#define ENVIRONMENT_PREFIX "env."
#define DISTANCE_MAX_M 2.1e7
#define KMH_PER_M_PER_S 3.6

static const char *const dimension_names[] = {"time",   "calendar", "location", "beside",  "place",
                                              "object", "activity", "with",     "culture", NULL};

static Strv split_commas(const char *text) {
    Strv parts = {};
    for (const char *end;; text = end + 1) {
        end = strchrnul(text, ',');
        strv_push_owned(&parts, text_trimmed(text, (size_t)(end - text)));
        if (!*end)
            return parts;
    }
}

static bool has_word(const Strv *words, const char *word) {
    for (size_t i = 0; i < words->count; i++)
        if (strcasecmp(words->items[i], word) == 0)
            return true;
    return false;
}

char *words_edit(const char *words, const char *added, const char *removed) {
    CLEANUP(freep) char *both = string_format("%s,%s", words, added);
    CLEANUP(strv_clear) Strv all = split_commas(both), unwanted = split_commas(removed), kept = {};
    for (size_t i = 0; i < all.count; i++)
        if (*all.items[i] && !has_word(&unwanted, all.items[i]) && !has_word(&kept, all.items[i]))
            strv_push(&kept, all.items[i]);
    return strv_join(&kept, ",");
}

static int parse_distance(const char *text, double *ret_m, Error *error) {
    static const struct {
        const char *name;
        double metres;
    } units[] = {{"", 1}, {"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.344}};
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; end > text && i < COUNT_OF(units); i++) {
        *ret_m = number * units[i].metres;
        if (strcasecmp(end + strspn(end, " "), units[i].name) == 0 && *ret_m >= 0 && *ret_m <= DISTANCE_MAX_M)
            return 0;
    }
    return error_set(error, EINVAL, "\"%s\" is not a distance such as 100m or 2km",
                     format_excerpt(text).text);
}

static int parse_radius(const char *text, double *ret_m, Error *error) {
    int r = parse_distance(text, ret_m, error);
    return r >= 0 && *ret_m == 0 ? error_set(error, EINVAL, "the radius must be more than 0") : r;
}

static int parse_coordinates(const Strv *parts, Fix *ret, Error *error) {
    *ret = (Fix){.heading = NO_HEADING};
    if (parse_number(parts->items[0], -90, 90, &ret->latitude, error) < 0)
        return error_prefix(error, -EINVAL, "latitude");
    if (parse_number(parts->items[1], -180, 180, &ret->longitude, error) < 0)
        return error_prefix(error, -EINVAL, "longitude");
    return 0;
}

static int parse_fix(const char *text, Fix *ret, Error *error) {
    CLEANUP(strv_clear) Strv parts = split_commas(text);
    if (parts.count < 2 || parts.count == 4 || parts.count > 5)
        return error_set(error, EINVAL,
                         "expected a latitude and a longitude, such as 52.52,13.40; an accuracy such as 20m "
                         "may follow, and then a speed in km/h and a heading");
    int r = parse_coordinates(&parts, ret, error);
    if (r < 0 || parts.count == 2)
        return r;
    if (parse_distance(parts.items[2], &ret->accuracy_m, error) < 0)
        return error_prefix(error, -EINVAL, "accuracy");
    if (parts.count > 3 && parse_number(parts.items[3], 0, 5000, &ret->speed_m_per_s, error) < 0)
        return error_prefix(error, -EINVAL, "speed");
    ret->speed_m_per_s /= KMH_PER_M_PER_S;
    if (parts.count > 3 && parse_number(parts.items[4], 0, 360, &ret->heading, error) < 0)
        return error_prefix(error, -EINVAL, "heading");
    return 0;
}

static char *lowered(const char *text, size_t length) {
    char *key = text_trimmed(text, length);
    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return key;
}

static bool find_dimension(const char *key, size_t length, Dimension *ret) {
    size_t prefix = strlen(ENVIRONMENT_PREFIX);
    *ret = DIMENSION_ENVIRONMENT;
    if (strncmp(key, ENVIRONMENT_PREFIX, prefix) == 0)
        return length > prefix && length <= FACT_KEY_MAX &&
               !key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789._-")];
    for (*ret = 0; dimension_names[*ret]; (*ret)++)
        if (strlen(dimension_names[*ret]) == length && strncmp(key, dimension_names[*ret], length) == 0)
            return true;
    return false;
}

static int parse_area(Condition *condition, const char *value, Error *error) {
    CLEANUP(strv_clear) Strv parts = split_commas(value);
    if (parts.count != 3)
        return error_set(error, EINVAL, "expected LATITUDE,LONGITUDE,RADIUS, such as 52.52,13.40,100m");
    int r = parse_coordinates(&parts, &condition->centre, error);
    return r < 0 ? r : parse_radius(parts.items[2], &condition->number, error);
}

static int parse_beside(Condition *condition, const char *value, Error *error) {
    const char *comma = strrchr(value, ',');
    if (!comma || comma == value)
        return error_set(error, EINVAL, "expected SUBJECT,RADIUS, such as bob,50m");
    condition->text = text_trimmed(value, (size_t)(comma - value));
    if (label_check(condition->text, error) < 0)
        return error_prefix(error, -EINVAL, "the subject");
    return parse_radius(comma + 1, &condition->number, error);
}

/* A summary may hold a colon more often than a file's name does. */
static int parse_calendar(Condition *condition, const char *value, Error *error) {
    const char *colon = strchr(value, ':');
    if (!colon || colon == value)
        return error_set(error, EINVAL, "expected FILE:TEXT, such as work.ics:Board meeting");
    free(condition->key);
    condition->key = must(strndup(value, (size_t)(colon - value)));
    condition->text = string_copy(colon + 1);
    condition->from = condition->until = USEC_NEVER;
    return 0;
}

static int parse_value(Condition *condition, const char *value, usec_t now, Error *error) {
    if (!value[strspn(value, ", ")])
        return error_set(error, EINVAL, "it needs a value");
    if (condition->relation > RELATION_UNEQUAL && condition->dimension == DIMENSION_ENVIRONMENT)
        return parse_number(value, -1e15, 1e15, &condition->number, error);
    if (condition->relation > RELATION_UNEQUAL ||
        (condition->relation == RELATION_UNEQUAL && condition->dimension < DIMENSION_PLACE))
        return error_set(error, EINVAL, "%s takes =", condition->key);
    if (condition->dimension == DIMENSION_TIME)
        return parse_span(value, now, &condition->from, &condition->until, error);
    if (condition->dimension == DIMENSION_CALENDAR)
        return parse_calendar(condition, value, error);
    if (condition->dimension == DIMENSION_LOCATION)
        return parse_area(condition, value, error);
    if (condition->dimension == DIMENSION_BESIDE)
        return parse_beside(condition, value, error);
    condition->text = string_copy(value);
    return 0;
}

static int parse(Condition *condition, const char *text, usec_t now, Error *error) {
    static const struct {
        const char *sign;
        Relation relation;
    } signs[] = {{"!=", RELATION_UNEQUAL}, {"<=", RELATION_AT_MOST}, {">=", RELATION_AT_LEAST},
                 {"==", RELATION_EQUAL},   {"<", RELATION_BELOW},    {">", RELATION_ABOVE},
                 {"=", RELATION_EQUAL}};
    if (strlen(text) > CONDITION_BYTES_MAX)
        return error_set(error, EINVAL, "it cannot be longer than %d bytes", CONDITION_BYTES_MAX);
    size_t length = strcspn(text, "=<>!");
    condition->key = lowered(text, length);
    if (!find_dimension(condition->key, strlen(condition->key), &condition->dimension))
        return error_set(error, EINVAL,
                         "a condition is on time, calendar, location, place, beside, object, activity, with, "
                         "culture or env.NAME");
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strncmp(text + length, signs[i].sign, strlen(signs[i].sign)) != 0)
            continue;
        condition->relation = signs[i].relation;
        const char *rest = text + length + strlen(signs[i].sign);
        CLEANUP(freep) char *value = text_trimmed(rest, strlen(rest));
        return parse_value(condition, value, now, error);
    }
    return error_set(error, EINVAL, "it needs = and a value; in a shell, put quotes around < and >");
}

int condition_parse(const char *text, usec_t now, Condition *ret, Error *error) {
    Condition condition = {.proximity = PROXIMITY_DISTANT};
    if (parse(&condition, text, now, error) < 0) {
        condition_clear(&condition);
        return error_prefix(error, -EINVAL, "\"%s\"", format_excerpt(text).text);
    }
    *ret = condition;
    return 0;
}

char *condition_pinned(const char *text, usec_t now) {
    CLEANUP(condition_clear) Condition condition = {};
    if (condition_parse(text, now, &condition, &(Error){}) < 0 || condition.dimension != DIMENSION_TIME)
        return string_copy(text);
    return string_format("time=%s..%s", format_timestamp(condition.from).text,
                         condition.until == USEC_NEVER ? "" : format_timestamp(condition.until).text);
}

static int check_fact(Fact *fact, Error *error) {
    const char *dot = strrchr(fact->key, '.');
    bool next = dot && streq(dot, ".next");
    Dimension dimension;
    if (strlen(fact->key) - (next ? strlen(dot) : 0) > FACT_KEY_MAX)
        return error_set(error, EINVAL, "a context key cannot be longer than %d bytes", FACT_KEY_MAX);
    if (!streq(fact->key, "proximity") &&
        (!find_dimension(fact->key, next ? (size_t)(dot - fact->key) : strlen(fact->key), &dimension) ||
         (dimension < DIMENSION_PLACE && (dimension != DIMENSION_LOCATION || next))))
        return error_set(error, EINVAL,
                         "unknown context key \"%s\"; the keys are proximity, location, place, object, "
                         "activity, with, culture and env.NAME",
                         format_excerpt(fact->key).text);
    if (strlen(fact->value) > FACT_VALUE_MAX)
        return error_set(error, EINVAL, "%s: cannot be longer than %d bytes", fact->key, FACT_VALUE_MAX);
    if (streq(fact->key, "location") && *fact->value && parse_fix(fact->value, &fact->fix, error) < 0)
        return error_prefix(error, -EINVAL, "location");
    return 0;
}

int fact_parse(const char *key, const char *value, Fact *ret, Error *error) {
    Fact fact = {lowered(key, strlen(key)), text_trimmed(value, strlen(value)), .expires_at = USEC_NEVER};
    int r = check_fact(&fact, error);
    if (r < 0)
        fact_clear(&fact);
    else
        *ret = fact;
    return r;
}

void fact_clear(Fact *fact) {
    free(TAKE(fact->key));
    free(TAKE(fact->value));
}

usec_t facts_put(Facts *facts, const Fact *fact) {
    size_t kept = 0;
    for (size_t i = 0; i < facts->count; i++) {
        if (streq(facts->items[i].key, fact->key))
            fact_clear(&facts->items[i]);
        else
            facts->items[kept++] = facts->items[i];
    }
    facts->count = kept;
    if (*fact->value) {
        facts->items = must(reallocarray(facts->items, facts->count + 1, sizeof(Fact)));
        facts->items[facts->count++] =
            (Fact){string_copy(fact->key), string_copy(fact->value), fact->at, fact->expires_at, fact->fix};
    }
    usec_t first = USEC_NEVER;
    for (size_t i = 0; i < facts->count; i++)
        first = MIN(first, facts->items[i].expires_at);
    return first;
}

void facts_drop_all(Facts *facts) {
    for (size_t i = 0; i < facts->count; i++)
        fact_clear(&facts->items[i]);
    free(facts->items);
    *facts = (Facts){};
}
