#include "core/condition.h"

#include <math.h>
#include <strings.h>

#include "base/memory.h"

/* A reading is near its threshold within this part of it, and once near stays so within twice that. */
#define NEAR_PART 0.05

Fact *facts_find(const Facts *facts, const char *key) {
    for (size_t i = 0; facts && i < facts->count; i++)
        if (strcasecmp(facts->items[i].key, key) == 0)
            return &facts->items[i];
    return NULL;
}

typedef struct Item {
    const char *start;
    size_t length;
} Item;

/* Takes the next item off a list with commas. */
static bool next_item(const char **list, Item *ret) {
    *list += strspn(*list, ", ");
    *ret = (Item){*list, strcspn(*list, ",")};
    *list += ret->length;
    while (ret->length > 0 && ret->start[ret->length - 1] == ' ')
        ret->length--;
    return ret->length > 0;
}

static bool is_same(Item wanted, Item given) {
    return wanted.length == given.length && strncasecmp(wanted.start, given.start, wanted.length) == 0;
}

static Item language_of(Item tag) {
    size_t length = strcspn(tag.start, "-_");
    return (Item){tag.start, MIN(length, tag.length)};
}

/* de is met by de-AT, and de-AT by de_AT. */
static bool is_same_culture(Item wanted, Item given) {
    size_t length = language_of(wanted).length + 1;
    return is_same(language_of(wanted), language_of(given)) &&
           (length > wanted.length ||
            (length <= given.length && is_same((Item){wanted.start + length, wanted.length - length},
                                               (Item){given.start + length, given.length - length})));
}

static bool is_same_language(Item wanted, Item given) {
    return is_same(language_of(wanted), language_of(given));
}

typedef struct Tally {
    size_t met, missing;
} Tally;

static Tally tally(const char *wanted_list, const Fact *fact, bool (*matches)(Item wanted, Item given)) {
    Tally result = {};
    for (Item wanted; next_item(&wanted_list, &wanted);) {
        bool found = false;
        const char *given_list = fact ? fact->value : "";
        for (Item given; !found && next_item(&given_list, &given);)
            found = matches(wanted, given);
        (*(found ? &result.met : &result.missing))++;
    }
    return result;
}

static Proximity judge_words(const Condition *condition, const Facts *facts) {
    Dimension dimension = condition->dimension;
    CLEANUP(freep) char *next_key = string_format("%s.next", condition->key);
    const Fact *fact = facts_find(facts, condition->key), *next = facts_find(facts, next_key);
    Tally now = tally(condition->text, fact, dimension == DIMENSION_CULTURE ? is_same_culture : is_same);
    bool needs_all = dimension == DIMENSION_OBJECT || dimension == DIMENSION_WITH;
    if (condition->relation == RELATION_UNEQUAL)
        return !fact ? PROXIMITY_DISTANT : now.met == 0 ? PROXIMITY_IN : PROXIMITY_OUT;
    if (now.met > 0)
        return needs_all && now.missing > 0 ? PROXIMITY_NEAR : PROXIMITY_IN;
    if (tally(condition->text, next, is_same).met > 0 ||
        (dimension == DIMENSION_CULTURE && tally(condition->text, fact, is_same_language).met > 0))
        return PROXIMITY_NEAR;
    return fact ? PROXIMITY_OUT : PROXIMITY_DISTANT;
}

static Proximity judge_reading(const Condition *condition, const Facts *facts) {
    const Fact *fact = facts_find(facts, condition->key);
    char *end = NULL;
    double reading = fact ? strtod(fact->value, &end) : 0;
    if (!fact || end == fact->value || !isfinite(reading))
        return PROXIMITY_DISTANT;
    Relation relation = condition->relation;
    double shortfall = relation >= RELATION_ABOVE ? condition->number - reading : reading - condition->number;
    if (shortfall < 0 || (shortfall == 0 && (relation == RELATION_AT_MOST || relation == RELATION_AT_LEAST)))
        return PROXIMITY_IN;
    double band = NEAR_PART * fabs(condition->number) * (condition->proximity <= PROXIMITY_NEAR ? 2 : 1);
    return shortfall <= band ? PROXIMITY_NEAR : PROXIMITY_OUT;
}

static Proximity judge_location(Condition *condition, const Circumstances *circumstances) {
    const Fact *own = facts_find(circumstances->facts, "location"),
               *other = facts_find(circumstances->others, "location");
    const Fix *place = condition->dimension == DIMENSION_LOCATION ? &condition->centre
                       : other                                    ? &other->fix
                                                                  : NULL;
    if (own && place)
        return approach_update(&condition->approach, &own->fix, place, condition->number,
                               circumstances->lead_usec);
    condition->approach = (Approach){};
    return PROXIMITY_DISTANT;
}

static usec_t judge_time(Condition *condition, const Circumstances *circumstances) {
    usec_t now = circumstances->now,
           near_at = condition->from == USEC_NEVER ? USEC_NEVER : condition->from - circumstances->lead_usec;
    const usec_t ends[] = {
        [PROXIMITY_DISTANT] = near_at, [PROXIMITY_NEAR] = condition->from, [PROXIMITY_IN] = condition->until};
    for (int stage = PROXIMITY_DISTANT; stage >= PROXIMITY_IN; stage--) {
        condition->proximity = (Proximity)stage;
        if (now < ends[stage])
            return ends[stage];
    }
    condition->proximity = PROXIMITY_CLOSED;
    return USEC_NEVER;
}

void condition_resume(Condition *condition, Proximity window) {
    condition->proximity = window;
    condition->approach = (Approach){window, .has_turn = window <= PROXIMITY_NEAR,
                                     .receding = window == PROXIMITY_OUT, .turn_m = INFINITY};
}

usec_t condition_judge(Condition *condition, const Circumstances *circumstances) {
    if (condition->dimension <= DIMENSION_CALENDAR)
        return judge_time(condition, circumstances);
    if (condition->dimension <= DIMENSION_BESIDE)
        condition->proximity = judge_location(condition, circumstances);
    else if (condition->relation > RELATION_UNEQUAL)
        condition->proximity = judge_reading(condition, circumstances->facts);
    else
        condition->proximity = judge_words(condition, circumstances->facts);
    return USEC_NEVER;
}

/* Only one who was near can step away. */
Proximity proximity_after(Proximity last, Proximity farthest) {
    return farthest == PROXIMITY_OUT && last == PROXIMITY_DISTANT ? PROXIMITY_DISTANT : farthest;
}
