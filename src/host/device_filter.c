/* The program is made here and not in bpf/, since the keeper has no libbpf and each list is another program.
 * Its numbers are constants in it, so it needs no map, no helper and no BTF. */
#include "host/device_filter.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/memory.h"

#define MINOR_BITS 20
#define MAJOR_BITS 12
#define KIND_MASK 0xffff
/* The kernel's BPF_CGROUP_MAX_PROGS. */
#define ATTACHED_MAX 64

#define STEP(operation, to, from, offset, constant)                                                          \
    ((struct bpf_insn){                                                                                      \
        .code = (operation), .dst_reg = (to), .src_reg = (from), .off = (offset), .imm = (constant)})
#define READ(to, member)                                                                                     \
    STEP(BPF_LDX | BPF_MEM | BPF_W, to, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, member), 0)
#define STEPS_PER_DEVICE 3

DeviceNumber device_number_of(const struct stat *status) {
    if (!S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode))
        return DEVICE_NONE;
    DeviceNumber kind = S_ISCHR(status->st_mode) ? BPF_DEVCG_DEV_CHAR : BPF_DEVCG_DEV_BLOCK;
    return (kind << MAJOR_BITS | major(status->st_rdev)) << MINOR_BITS | minor(status->st_rdev);
}

/* The kernel refuses a request with anything but zeros past the fields that it uses. */
static void request_clear(union bpf_attr *request) {
    memset(request, 0, sizeof(*request));
}

static int call(enum bpf_cmd command, union bpf_attr *request) {
    int r = (int)syscall(SYS_bpf, command, request, sizeof(*request));
    return r < 0 ? -errno : r;
}

int device_filter_load(const DeviceNumber *refused, size_t count) {
    /* This leaves the DeviceNumber in register 2, and a refusal in register 0. */
    const struct bpf_insn head[] = {
        READ(BPF_REG_2, access_type),
        STEP(BPF_ALU64 | BPF_AND, BPF_REG_2, 0, 0, KIND_MASK),
        STEP(BPF_ALU64 | BPF_LSH, BPF_REG_2, 0, 0, MAJOR_BITS),
        READ(BPF_REG_3, major),
        STEP(BPF_ALU64 | BPF_OR | BPF_X, BPF_REG_2, BPF_REG_3, 0, 0),
        STEP(BPF_ALU64 | BPF_LSH, BPF_REG_2, 0, 0, MINOR_BITS),
        READ(BPF_REG_3, minor),
        STEP(BPF_ALU64 | BPF_OR | BPF_X, BPF_REG_2, BPF_REG_3, 0, 0),
        STEP(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0),
    };
    size_t length = COUNT_OF(head) + STEPS_PER_DEVICE * count + 2;
    CLEANUP(freep) struct bpf_insn *program = NEW_ARRAY(struct bpf_insn, length);
    struct bpf_insn *next = mempcpy(program, head, sizeof(head));
    for (size_t i = 0; i < count; i++) {
        int16_t to_exit = (int16_t)(STEPS_PER_DEVICE * (count - 1 - i) + 1);
        /* A constant of 64 bits takes two steps. */
        *next++ = STEP(BPF_LD | BPF_DW, BPF_REG_3, 0, 0, (int32_t)(uint32_t)refused[i]);
        *next++ = STEP(0, 0, 0, 0, (int32_t)(refused[i] >> 32));
        *next++ = STEP(BPF_JMP | BPF_JEQ | BPF_X, BPF_REG_2, BPF_REG_3, to_exit, 0);
    }
    *next++ = STEP(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 1);
    *next = STEP(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

    union bpf_attr request;
    request_clear(&request);
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)program;
    request.insn_cnt = (uint32_t)length;
    request.license = (uintptr_t) "MIT";
    snprintf(request.prog_name, sizeof(request.prog_name), "nigh_devices");
    return call(BPF_PROG_LOAD, &request);
}

static int change(enum bpf_cmd command, int filter_fd, int cgroup_fd) {
    union bpf_attr request;
    request_clear(&request);
    request.target_fd = cgroup_fd;
    request.attach_bpf_fd = filter_fd;
    request.attach_type = BPF_CGROUP_DEVICE;
    /* A container runtime in the job may add a program of its own, and both then run. */
    request.attach_flags = command == BPF_PROG_ATTACH ? BPF_F_ALLOW_MULTI : 0;
    return call(command, &request);
}

int device_filter_attach(int filter_fd, int cgroup_fd) {
    return change(BPF_PROG_ATTACH, filter_fd, cgroup_fd);
}

int device_filter_detach(int filter_fd, int cgroup_fd) {
    return change(BPF_PROG_DETACH, filter_fd, cgroup_fd);
}

static int list_attached(int cgroup_fd, uint32_t ret_ids[ATTACHED_MAX]) {
    union bpf_attr request;
    request_clear(&request);
    request.query.target_fd = cgroup_fd;
    request.query.attach_type = BPF_CGROUP_DEVICE;
    request.query.prog_ids = (uintptr_t)ret_ids;
    request.query.prog_cnt = ATTACHED_MAX;
    int r = call(BPF_PROG_QUERY, &request);
    return r < 0 ? r : (int)request.query.prog_cnt;
}

static int detach_by_id(uint32_t id, int cgroup_fd) {
    union bpf_attr request;
    request_clear(&request);
    request.prog_id = id;
    CLEANUP(closep) int filter_fd = call(BPF_PROG_GET_FD_BY_ID, &request);
    return filter_fd < 0 ? filter_fd : device_filter_detach(filter_fd, cgroup_fd);
}

int device_filter_replace(int filter_fd, int cgroup_fd) {
    uint32_t ids[ATTACHED_MAX] = {};
    int count = list_attached(cgroup_fd, ids);
    int r = count < 0 ? count : filter_fd < 0 ? 0 : device_filter_attach(filter_fd, cgroup_fd);
    for (int i = 0; r >= 0 && i < count; i++)
        r = detach_by_id(ids[i], cgroup_fd);
    return r;
}
