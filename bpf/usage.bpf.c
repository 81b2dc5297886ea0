/* Counts each job's CPU time, run-queue wait, block I/O and network payload, and holds pools to their
 * bandwidth. Notes the file locks that jobs are refused. The scheduler's hooks run for every task on the
 * host, so they turn others away first, and allocate nothing. */
#include <linux/bpf.h>
#include <linux/in.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* Before 1.0 libbpf also returns errors in pointers, which the loader would follow. */
#if __has_include(<bpf/libbpf_version.h>)
#include <bpf/libbpf_version.h>
#endif
#if LIBBPF_MAJOR_VERSION < 1
#error "nigh needs libbpf 1.0 or later"
#endif

#include "kernel.h"
#include "usage_map.h"

#define MAX_WAITING_TASKS 16384
#define PACKET_DROP 0
#define PACKET_PASS 1
#define PACKET_CONGESTED 2 /* dropped, and the sender is told to slow down */

#define NSEC_PER_SEC 1000000000ULL
/* TCP tries a refused packet again after 200 ms. A bucket that holds more than that wastes no allowance. */
#define SEND_BURST_NSEC (NSEC_PER_SEC / 4)
/* Deeper, so that what a pool was allowed to send to itself arrives. */
#define RECEIVE_BURST_NSEC (NSEC_PER_SEC * 3 / 10)
/* Two of the largest packets on top, since at a low rate TCP is refused again and then waits longer. */
#define BURST_BYTES (2 * 65536)

/* The kernel lets only GPL-compatible programs read its structures. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* How far below the real root the jobs' cgroups lie, or those of their pools. */
__u16 job_level;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, USAGE_MAX_JOBS);
    __type(key, __u64);
    __type(value, struct job_counters);
} jobs SEC(".maps");

/* When each of the jobs' tasks that is waiting for a CPU began to. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WAITING_TASKS);
    __type(key, int);
    __type(value, __u64);
} waiting SEC(".maps");

/* A job's task on a CPU. It names the job, so that a turn ends where it began even if the task is moved. */
struct turn {
    __u64 job;
    __u64 began_usec;
    __u64 runtime_usec;
    int pid;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct turn);
} turns SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, REFUSALS_MAX);
    __type(key, struct refused_lock);
    __type(value, struct refusal_times);
} refusals SEC(".maps");

/* The id of the cgroup's ancestor at that level, or 0. */
static __always_inline __u64 ancestor_id(struct cgroup *cgroup, __u32 wanted) {
    __u32 level = cgroup->level;
    if (level < wanted)
        return 0;
    if (level == wanted)
        return cgroup->kn->id;

    struct cgroup___before_6_1 *old = (void *)cgroup;
    __u64 index = wanted * sizeof(__u64);
    if (bpf_core_field_exists(old->ancestor_ids)) {
        __u64 id = 0;
        bpf_probe_read_kernel(&id, sizeof(id),
                              (char *)old + bpf_core_field_offset(old->ancestor_ids) + index);
        return id;
    }
    struct cgroup *ancestor = NULL;
    bpf_probe_read_kernel(&ancestor, sizeof(void *),
                          (char *)cgroup + bpf_core_field_offset(cgroup->ancestors) + index);
    return BPF_CORE_READ(ancestor, kn, id);
}

static __always_inline struct job_counters *counters_of(__u64 job) {
    return job ? bpf_map_lookup_elem(&jobs, &job) : NULL;
}

static __always_inline struct job_counters *find_job(struct cgroup *cgroup, __u64 *ret_id) {
    *ret_id = ancestor_id(cgroup, job_level);
    struct job_counters *counters = counters_of(*ret_id);
    if (!counters || !counters->is_pool)
        return counters;
    *ret_id = ancestor_id(cgroup, job_level + 1);
    return counters_of(*ret_id);
}

static __always_inline struct job_counters *job_in(struct cgroup *cgroup) {
    __u64 id;
    return find_job(cgroup, &id);
}

static __always_inline void begin_wait(struct job_counters *counters, int pid) {
    __u64 now = bpf_ktime_get_ns();
    if (bpf_map_update_elem(&waiting, &pid, &now, BPF_ANY) != 0)
        __sync_fetch_and_add(&counters->lost_waits, 1);
}

static __always_inline void end_turn(struct turn *turn, struct task_struct *task, bool runnable) {
    struct job_counters *counters = counters_of(turn->job);
    int pid = task->pid;
    turn->job = 0;
    /* A task that was woken while still on its CPU has an entry that nothing else would remove. */
    if (!counters || !runnable)
        bpf_map_delete_elem(&waiting, &pid);
    if (!counters)
        return;

    /* The scheduler's own clock leaves out what a hypervisor stole. The pid changes when a thread execs. */
    __u64 ended_usec = pid == turn->pid
                           ? turn->began_usec + task->se.sum_exec_runtime / 1000 - turn->runtime_usec
                           : bpf_ktime_get_ns() / 1000;
    __sync_fetch_and_add(&counters->cpu, (ended_usec << USAGE_RUNNING_BITS) - 1);
    if (runnable)
        begin_wait(counters, pid);
}

static __always_inline void begin_turn(struct turn *turn, struct task_struct *task) {
    __u64 job;
    struct job_counters *counters = find_job(task->cgroups->dfl_cgrp, &job);
    if (!counters)
        return;

    __u64 now = bpf_ktime_get_ns();
    int pid = task->pid;
    *turn = (struct turn){job, now / 1000, task->se.sum_exec_runtime / 1000, pid};
    __sync_fetch_and_add(&counters->cpu, 1 - (turn->began_usec << USAGE_RUNNING_BITS));

    __u64 *since = bpf_map_lookup_elem(&waiting, &pid);
    if (!since)
        return;
    if (now > *since)
        __sync_fetch_and_add(&counters->wait_nsec, now - *since);
    bpf_map_delete_elem(&waiting, &pid);
}

/* While a keeper replaces its probes, both sets see each switch. The second must not take the new turn for
 * that of the task that left. */
static __always_inline bool has_begun(const struct turn *turn, struct task_struct *task) {
    return turn->job && turn->pid == task->pid && turn->runtime_usec == task->se.sum_exec_runtime / 1000;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next) {
    __u32 zero = 0;
    struct turn *turn = bpf_map_lookup_elem(&turns, &zero);
    if (!turn || has_begun(turn, next))
        return 0;
    if (turn->job)
        end_turn(turn, previous, preempt || previous->__state == TASK_RUNNING);
    /* A task's job can be gone before its last turn, and then nothing else ends its wait. */
    if (previous->__state & TASK_DEAD) {
        int pid = previous->pid;
        bpf_map_delete_elem(&waiting, &pid);
    }
    begin_turn(turn, next);
    return 0;
}

static __always_inline int wake(struct task_struct *task) {
    struct job_counters *counters = job_in(task->cgroups->dfl_cgrp);
    if (counters)
        begin_wait(counters, task->pid);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task) {
    return wake(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_new_task, struct task_struct *task) {
    return wake(task);
}

/* Kernel threads do the writeback. With the v2 io controller, the request still names whose it is. */
static __always_inline struct job_counters *bio_owner(struct bio *bio) {
    if (!bpf_core_field_exists(bio->bi_blkg) || !bio->bi_blkg)
        return NULL;
    struct cgroup *cgroup = bio->bi_blkg->blkcg->css.cgroup;
    return cgroup->root->hierarchy_id == 0 ? job_in(cgroup) : NULL;
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_bio, struct bio *bio) {
    struct task_struct *task = bpf_get_current_task_btf();
    unsigned int operation = bio->bi_opf & REQ_OP_MASK;
    /* With a bio_list, a stacked device is passing on a request that has been counted. */
    if ((operation != REQ_OP_READ && operation != REQ_OP_WRITE) || task->bio_list)
        return 0;
    struct job_counters *counters = bio_owner(bio) ?: job_in(task->cgroups->dfl_cgrp);
    if (counters)
        __sync_fetch_and_add(&counters->io_bytes, bio->bi_iter.bi_size);
    return 0;
}

static __always_inline int lock_type(struct file_lock *request) {
    struct file_lock___before_6_9 *old = (void *)request;
    if (bpf_core_field_exists(old->fl_type))
        return BPF_CORE_READ(old, fl_type);
    return BPF_CORE_READ(request, c.flc_type);
}

/* A program that polls for a lock never blocks, so nothing in /proc shows that it waits. Nor does /proc
 * say who is blocked for an OFD lock. */
static __always_inline int note_refusal(struct inode *inode, struct file_lock *request, int result,
                                        bool is_flock) {
    __u64 job;
    if (!request || lock_type(request) == F_UNLCK ||
        !find_job(bpf_get_current_task_btf()->cgroups->dfl_cgrp, &job))
        return 0;
    struct refused_lock lock = {
        .job = job,
        .inode = inode->i_ino,
        .first = request->fl_start,
        .last = request->fl_end,
        .device = inode->i_sb->s_dev,
        .is_flock = is_flock,
        .is_exclusive = lock_type(request) == F_WRLCK,
        .has_blocked = result != -EAGAIN,
    };
    const struct refusal_times *before = bpf_map_lookup_elem(&refusals, &lock);
    if (result != -EAGAIN && result != FILE_LOCK_DEFERRED) {
        if (before)
            bpf_map_delete_elem(&refusals, &lock);
        return 0;
    }
    struct refusal_times times = {bpf_ktime_get_ns(), before ? before->last_nsec : 0};
    bpf_map_update_elem(&refusals, &lock, &times, BPF_ANY);
    return 0;
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(on_flock, struct inode *inode, struct file_lock *request, int result) {
    return note_refusal(inode, request, result, true);
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, struct inode *inode, struct file_lock *request, int result) {
    return note_refusal(inode, request, result, false);
}

/* Without IP, TCP and UDP headers, so that the count is what the job's own reads and writes add up to. */
static __always_inline __u32 payload_bytes(struct __sk_buff *packet) {
    __u8 ip[10];
    if (bpf_skb_load_bytes(packet, 0, ip, sizeof(ip)) != 0)
        return 0;
    bool version_4 = ip[0] >> 4 == 4;
    __u32 headers = version_4 ? (ip[0] & 0xf) * 4 : 40;
    __u8 protocol = version_4 ? ip[9] : ip[6];

    __u8 data_offset = 0;
    if (protocol == IPPROTO_UDP)
        headers += 8;
    else if (protocol == IPPROTO_TCP && bpf_skb_load_bytes(packet, headers + 12, &data_offset, 1) == 0)
        headers += (data_offset >> 4) * 4;
    return packet->len > headers ? packet->len - headers : 0;
}

/* A token bucket, kept as one time. It may run one packet into debt, so that any size can pass. Bare
 * acknowledgements always do. */
static __always_inline bool bucket_take(__u64 *paid_at, __u64 rate, __u64 burst_nsec, __u64 bytes) {
    if (rate == 0 || bytes == 0)
        return true;
    __u64 now = bpf_ktime_get_ns();
    if (*paid_at > now)
        return false;
    burst_nsec += BURST_BYTES * NSEC_PER_SEC / rate;
    if (*paid_at + burst_nsec < now)
        *paid_at = now - burst_nsec;
    __sync_fetch_and_add(paid_at, bytes * NSEC_PER_SEC / rate);
    return true;
}

static __always_inline bool admit(struct __sk_buff *packet, bool sent) {
    struct job_counters *entry = counters_of(bpf_skb_ancestor_cgroup_id(packet, job_level));
    if (!entry)
        return true;
    __u32 bytes = payload_bytes(packet);
    if (entry->is_pool) {
        if (!bucket_take(sent ? &entry->tx_paid_at : &entry->rx_paid_at, entry->bandwidth,
                         sent ? SEND_BURST_NSEC : RECEIVE_BURST_NSEC, bytes))
            return false;
        entry = counters_of(bpf_skb_ancestor_cgroup_id(packet, job_level + 1));
    }
    if (entry)
        __sync_fetch_and_add(sent ? &entry->net_tx_bytes : &entry->net_rx_bytes, bytes);
    return true;
}

SEC("cgroup_skb/ingress")
int on_receive(struct __sk_buff *packet) {
    return admit(packet, false) ? PACKET_PASS : PACKET_DROP;
}

SEC("cgroup_skb/egress")
int on_send(struct __sk_buff *packet) {
    return admit(packet, true) ? PACKET_PASS : PACKET_CONGESTED;
}

/* Never attached. The loader runs it once, since a cgroup namespace hides the real root from paths. */
SEC("raw_tp")
int caller_level(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    return task->cgroups->dfl_cgrp->level;
}
