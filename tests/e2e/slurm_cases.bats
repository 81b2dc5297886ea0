#!/usr/bin/env bats
# The scripts of tests/slurm, against what real Slurm printed for them. `make test-slurm` adds the slow ones.
# shellcheck disable=SC2034

load harness

@test "ordinary batch scripts and command lines give what they give under Slurm" {
    local folder cases=()
    for folder in ${NIGH_TEST_SLURM_FOLDERS:-cases}; do
        cases+=("$CHECKOUT/tests/slurm/$folder"/*.bash)
    done
    # The node of scripts/private-slurm.
    configure agent memory=4G
    configure resources gpu=2 gpu.variable=CUDA_VISIBLE_DEVICES
    configure "pool main" slots=64
    DEFAULT_OPTIONS=()
    start_agent
    PATH=$PROGRAMS/slurm:$PATH NIGH_TEST_PATIENCE=$((PATIENCE * 2)) "$CHECKOUT/tests/slurm/compare" "${cases[@]}" 3>&-
}
