/* What any program on the scheduler's hooks costs, before it does anything. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("tp_btf/sched_switch")
int on_switch(void *context) {
    return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(void *context) {
    return 0;
}
