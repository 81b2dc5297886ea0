#!/usr/bin/env bats
# Training the net, and planning with it.

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"

@test "a seed repeats a model, which assign reads" {
    printf '%s\n' 10,12 10,12 >times.csv
    nigh plan assign times.csv --method ann --json |
        holds '.makespan == 12 and .against_min_min.net.agreement == 1 and .against_min_min.cheapest.agreement == 0.5'
    nigh plan train --matrices 10 --epochs 5 --output a.model --json 2>progress | holds '.epochs == 5'
    grep -E '^epoch +5 ' progress
    nigh plan train --matrices 10 --epochs 5 --output b.model
    cmp a.model b.model
    nigh plan train --matrices 10 --epochs 5 --output b.model --seed 2
    not cmp -s a.model b.model

    sed 's/^output = .*/output = 0/' a.model >blind.model
    nigh plan assign times.csv --method ann --model blind.model --json | holds '.assignment == [1, 1]'
    head -n 20 a.model >cut.model
    refused 'cut.model: .* lacks' nigh plan assign times.csv --method ann --model cut.model
}
