#!/usr/bin/env bats

# shellcheck source=harness.bash
source "$BATS_TEST_DIRNAME/harness.bash"
# shellcheck source=gateway.bash
source "$BATS_TEST_DIRNAME/gateway.bash"

declare_gpus() {
    configure resources gpu=2 gpu.variable=CUDA_VISIBLE_DEVICES deploy=1
}

# Fails if another job has the index.
submit_gpu_job() {
    submit_script --resource gpu=1 "$@" <<'END'
mkdir "gpu.$CUDA_VISIBLE_DEVICES" || exit
echo "$NIGH_JOB_ID" >>starts
"$WORKLOAD" hold "release.$NIGH_JOB_ID"
rmdir "gpu.$CUDA_VISIBLE_DEVICES"
END
}

@test "three jobs never share one of two GPUs, across a freeze and a restart" {
    declare_gpus
    start_agent --slots 4
    submit_gpu_job
    submit_gpu_job
    submit_gpu_job
    started 1
    started 2
    nigh pause 2
    eventually frozen_is 1 2
    nigh run -- true
    stop_agent KILL
    start_agent
    nigh run -- true
    state queued 3
    nigh why 3 | grep gpu
    nigh resource list --json | holds '.[] | select(.name == "gpu") | .used == 2'
    release 1
    started 3
    job 2 '.resource_indices == {"gpu": [1]}'
    job 3 '.resource_indices == {"gpu": [0]}'
    release 2 3
    nigh resume 2
    nigh wait 1 2 3
}

@test "a job sees the GPUs that it took, and no others" {
    declare_gpus
    start_agent
    export CUDA_VISIBLE_DEVICES=7
    same "$(nigh run --resource gpu=2 -- printenv CUDA_VISIBLE_DEVICES NIGH_RESOURCE_GPU | xargs)" '0,1 0,1'
    same "$(nigh run --resource deploy=1 -- printenv NIGH_RESOURCE_DEPLOY)" 0
    nigh run -- env | grep -x CUDA_VISIBLE_DEVICES=
    start_gateway
    TOKEN=$(nigh token create scraper --scope metrics) http 200 GET /metrics
    grep -Fx 'nigh_resources{resource="gpu"} 2' body
}

@test "an unknown or oversized resource is refused" {
    declare_gpus
    start_agent
    refused 'unknown resource "tpu"' nigh submit --resource tpu=1 -- true
    refused 'gpu.*2' nigh submit --resource gpu=3 -- true
    refused 'gpu' nigh submit --resource gpu=half -- true
}

@test "a job whose resource is withdrawn waits, says so, and starts when it is back" {
    configure resources gpu=1
    start_agent
    submit_held --resource gpu=1
    submit_held --resource gpu=1
    : >nighd.conf
    nigh reload
    release 1
    nigh wait 1
    nigh why 2 | grep gpu
    state queued 2
    configure resources gpu=1
    nigh reload
    started 2
}
