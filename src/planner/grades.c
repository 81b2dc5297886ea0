#include "planner/grades.h"

static json_t *grade_to_json(NetGrade grade) {
    return json_pack("{sf sf}", "agreement", grade.agreement, "makespan_ratio", grade.makespan_ratio);
}

void grades_put(json_t *object, NetGrade of_net, NetGrade of_cheapest) {
    json_object_set_new(
        object, "against_min_min",
        json_pack("{so so}", "net", grade_to_json(of_net), "cheapest", grade_to_json(of_cheapest)));
}

static void print_grade(const char *name, NetGrade grade) {
    printf("%-17s  %11.1f%%  %7.3fx\n", name, 100 * grade.agreement, grade.makespan_ratio);
}

void grades_print(NetGrade of_net, NetGrade of_cheapest) {
    puts("\nAGAINST MIN-MIN    SAME MACHINE  MAKESPAN");
    print_grade("the net", of_net);
    print_grade("take the cheapest", of_cheapest);
}
