/* The few kernel fields that the probes read. libbpf finds their offsets in the running kernel's BTF. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
    __u64 id;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    struct cgroup *ancestors[];
};

struct cgroup___before_6_1 {
    __u64 ancestor_ids[1];
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    unsigned int __state;
    int pid;
    struct sched_entity se;
    struct css_set *cgroups;
    struct bio_list *bio_list;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
};

struct blkcg {
    struct cgroup_subsys_state css;
};

struct blkcg_gq {
    struct blkcg *blkcg;
};

struct bvec_iter {
    unsigned int bi_size;
};

struct bio {
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
    struct blkcg_gq *bi_blkg;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    unsigned long i_ino;
    struct super_block *i_sb;
};

struct file_lock_core {
    unsigned char flc_type;
};

struct file_lock {
    struct file_lock_core c;
    long long fl_start, fl_end;
};

struct file_lock___before_6_9 {
    unsigned char fl_type;
};

#pragma clang attribute pop

#define TASK_RUNNING 0
#define TASK_DEAD 0x80
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define EAGAIN 11
#define F_WRLCK 1
#define F_UNLCK 2
#define FILE_LOCK_DEFERRED 1
