#include "keeper/ballast.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/memory.h"

/* By name, since a library that someone has preloaded may stand in for libc's own functions. */
static const char *const unneeded[] = {"/libbpf.so",  "/libelf.so",    "/libz.so",         "/libsystemd.so",
                                       "/libcap.so",  "/libgcrypt.so", "/libgpg-error.so", "/liblzma.so",
                                       "/libzstd.so", "/liblz4.so",    "/libcgroup.so",    "/libm.so"};

static void drop_segments(const struct dl_phdr_info *library) {
    uintptr_t page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            syscall(SYS_madvise, start - start % page, segment->p_memsz + start % page, MADV_DONTFORK);
    }
}

static int consider(struct dl_phdr_info *library, size_t size, void *userdata) {
    for (size_t i = 0; i < COUNT_OF(unneeded); i++)
        if (strstr(library->dlpi_name, unneeded[i]))
            drop_segments(library);
    return 0;
}

void ballast_drop(void) {
    dl_iterate_phdr(consider, NULL);
}
