/* System calls that touch neither errno nor libc. The sixth argument's register is cleared
 * afterwards, so that a mark cannot linger there into one of libc's own calls. */
#ifndef POSTERN_PRELOAD_LINUX_RAW_H
#define POSTERN_PRELOAD_LINUX_RAW_H

#if defined(__x86_64__)
static inline long raw_call(long number, const long raw[6])
{
    register long fourth __asm__("r10") = raw[3];
    register long fifth __asm__("r8") = raw[4];
    register long sixth __asm__("r9") = raw[5];
    __asm__ volatile("syscall; xor %%r9d, %%r9d"
                     : "+a"(number), "+r"(sixth)
                     : "D"(raw[0]), "S"(raw[1]), "d"(raw[2]), "r"(fourth), "r"(fifth)
                     : "rcx", "r11", "memory", "cc");
    return number;
}
#elif defined(__aarch64__)
static inline long raw_call(long number, const long raw[6])
{
    register long call __asm__("x8") = number;
    register long first __asm__("x0") = raw[0];
    register long second __asm__("x1") = raw[1];
    register long third __asm__("x2") = raw[2];
    register long fourth __asm__("x3") = raw[3];
    register long fifth __asm__("x4") = raw[4];
    register long sixth __asm__("x5") = raw[5];
    __asm__ volatile("svc 0; mov x5, xzr"
                     : "+r"(first), "+r"(sixth)
                     : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
                     : "memory", "cc");
    return first;
}
#endif

#define RAW(name, ...) raw_call(SYS_##name, (const long[6]){__VA_ARGS__})

#endif
