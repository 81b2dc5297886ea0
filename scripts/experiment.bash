# What the scripts in experiments/ share. They run in the folder for their results, with PROGRAMS set.

sim() {
    "$PROGRAMS/nigh" sim "$@"
}

# chart NAME FILTER <RESULTS: the jq filter makes what tests/bench/plot.c reads.
chart() {
    query "$2" | "$PROGRAMS/tests/plot" >"$1.svg"
}

# table NAME FILTER <RESULTS: the jq filter makes an array for each row, the header first.
table() {
    query "[$2]"' | .[0], (.[0] | map("---")), .[1:][] | "| \(map(tostring) | join(" | ")) |"' >"$1.md"
}

query() {
    jq -r '
        def tenths: (. * 10 | round) as $n | ($n | fabs) as $m
            | "\(if $n < 0 then "-" else "" end)\($m / 10 | floor).\($m % 10)";
        def percent: 100 * . | tenths + "%";
        def code: "`\(.)`";
        # The values of a key, in the order in which they first appear.
        def each(key): reduce (.[] | key) as $value ([]; if index([$value]) then . else . + [$value] end) | .[];
        def series(key; x; y):
            [each(key) as $name | {name: $name, points: map(select(key == $name) | [x, y])}];
    '"$1"
}
