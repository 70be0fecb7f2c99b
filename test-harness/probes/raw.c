/* System calls that no library can see, as Go and hand-written assembly make them. */
#include "probe.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ERRNO_MAX = 4095
};

static bool enabled;
static long forged_mark;

#if defined(__x86_64__)
static long enter_kernel(long number, const long arguments[6], long sixth)
{
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = sixth;
    /* The mark must not linger in its register, where libc's next call would carry it. */
    __asm__ volatile("syscall; xor %%r9, %%r9"
                     : "+a"(number), "+r"(r9)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory", "cc");
    return number;
}
#elif defined(__aarch64__)
static long enter_kernel(long number, const long arguments[6], long sixth)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = sixth;
    __asm__ volatile("svc 0; mov x5, xzr"
                     : "+r"(x0), "+r"(x5)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
                     : "memory");
    return x0;
}
#endif

long raw_call(long number, const long arguments[6])
{
    bool takes_six = number == SYS_sendto || number == SYS_recvfrom ||
                     number == SYS_process_vm_readv || number == SYS_process_vm_writev;
    long sixth = takes_six || arguments[5] ? arguments[5] : forged_mark;
    long result = enter_kernel(number, arguments, sixth);
    if (result >= 0 || result < -ERRNO_MAX)
        return result;
    errno = (int)-result;
    return -1;
}

bool raw_enabled(void)
{
    return enabled;
}

static int is_preload(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return strstr(object->dlpi_name, "libpostern") != NULL;
}

/* `env -u LD_PRELOAD` would not do: the preload puts itself back at every exec that it sees. */
void raw_enter(char **argv, long mark)
{
    if (dl_iterate_phdr(is_preload, NULL)) {
        if (!getenv("LD_PRELOAD"))
            probe_misuse("cannot shed the preload", argv[0]);
        unsetenv("LD_PRELOAD");
        RAW(execve, argv[0], argv, environ);
        probe_misuse("cannot restart", strerror(errno));
    }
    enabled = true;
    forged_mark = mark;
}
