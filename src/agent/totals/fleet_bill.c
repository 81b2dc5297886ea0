/* Bill on a host that is in a fleet: the fleet's attempts, and this host's own jobs. */
#include "agent/exec/bills.h"
#include "agent/state/module.h"
#include "agent/totals/question.h"
#include "agent/totals/row_index.h"

static void add_sums(json_t *row, const BillSums *more) {
    BillSums sums = {
        MIN(total_of(row, "attempts") + more->attempts, TOTAL_MAX),
        (usec_t)MIN(json_number_value(json_object_get(row, "cpu_s")) * USEC_PER_SEC + 0.5 +
                        (double)more->cpu_usec,
                    (double)TOTAL_MAX),
        MIN(total_of(row, "charge") + more->charge, TOTAL_MAX),
        MIN(total_of(row, "static_charge") + more->static_charge, TOTAL_MAX),
    };
    json_object_update_new(row, bill_sums_to_json(&sums));
}

static void amend_bill(Call *call, json_t *bill, const json_t *answer) {
    const char *by = json_string_value(json_object_get(bill, "by"));
    bool is_by_user = streq(by, "user");
    json_t *total = json_object_get(bill, "total");
    CLEANUP(row_index_clear)
    RowIndex index = row_index_new(json_object_get(bill, "rows"), is_by_user ? NULL : by);
    json_auto_t *blank = must(json_object());
    const json_t *rows = json_object_get(answer, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        CLEANUP(freep) char *label = is_by_user ? NULL : total_label(row);
        /* A host's price is static. */
        BillSums sums = {total_of(row, "attempts"), total_of(row, "cpu_usec"), total_of(row, "charge"),
                         total_of(row, "charge")};
        add_sums(row_index_obtain(&index, is_by_user ? row : NULL, label, blank), &sums);
        add_sums(total, &sums);
    }
    row_index_sort(&index);
    json_object_set(bill, "revenue", json_object_get(total, "charge"));
}

static int route_bill(Call *call, json_t *request, Error *error) {
    BillQuery query;
    int r = bill_read_query(call, request, &query, error);
    if (r < 0)
        return r;
    json_t *extra = must(json_pack("{s:s, s:I, s:I}", "by", bill_key_names[query.key], "first",
                                   (json_int_t)query.first_day, "last", (json_int_t)query.last_day));
    return totals_ask(call, (TotalsQuestion){"bill", query.uid, extra, amend_bill});
}

static const Route routes[] = {
    {"Bill", route_bill},
    {},
};

const Module fleet_bill_module = {.routes = routes};
