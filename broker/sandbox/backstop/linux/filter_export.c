/* Build-time tool: prints every filter variant as C. */
#include "broker/sandbox/backstop/linux/filter_rules.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "common/linux/abi.h"
#include "common/memory.h"
#include "common/scope.h"

enum {
    API_WITH_NOTIFICATION = 6, /* whatever the building machine's kernel has */
    BINARY_TREE = 2,
};

static bool export_variant(unsigned index, FILE *program)
{
    uint32_t otherwise = index == FILTER_PROXY   ? SCMP_ACT_ERRNO(EPERM)
                         : index == FILTER_INNER ? SCMP_ACT_ALLOW
                                                 : SCMP_ACT_NOTIFY;
    scmp_filter_ctx filter = seccomp_init(otherwise);
    if (!filter)
        return false;
    /* A run's broker refuses the calls of another architecture, and says so. */
    uint32_t foreign = index == FILTER_PROXY ? SCMP_ACT_ERRNO(ENOSYS) : otherwise;
    bool done = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, foreign) == 0 &&
                seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE) == 0;
    if (index == FILTER_PROXY)
        done = done && filter_add_proxy_rules(filter);
    else if (index == FILTER_INNER)
        filter_add_inner_rules(filter);
    else
        filter_add_rules(filter, filter_variant_at(index));
    done = done && seccomp_export_bpf(filter, fileno(program)) == 0;
    seccomp_release(filter);
    return done && fseek(program, 0, SEEK_SET) == 0;
}

static void print_step(struct sock_filter step)
{
    printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
}

/* The loader's and libc's own reads are too many to trap, and libseccomp cannot say where a call
 * comes from. So this goes first: it lets an openat with exactly their flags through from the part
 * of memory where libraries lie. That is no defence, since Landlock is; it only leaves the reads of
 * static programs to trap, so that they get views and their denials are explained. */
static void print_library_reads(void)
{
#ifdef __x86_64__
    enum {
        LIBRARIES = 0x7000
    };
#else
    enum {
        LIBRARIES = 0xc000
    };
#endif
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCHITECTURE, 0, 7),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, O_RDONLY | O_CLOEXEC, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, instruction_pointer) + 4),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, LIBRARIES, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        print_step(steps[i]);
}

static bool print_variant(unsigned index)
{
    AUTO_FILE FILE *program = tmpfile();
    if (!program || !export_variant(index, program))
        return false;
    printf("\nstatic const struct sock_filter variant_%u[] = {\n", index);
    if (index < FILTER_VARIANTS && filter_variant_at(index).reads == READS_IN_ADVANCE)
        print_library_reads();
    for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1;)
        print_step(step);
    printf("};\n");
    return !ferror(program);
}

int main(void)
{
    printf("/* Generated from filter_rules.c. */\n#include "
           "\"broker/sandbox/backstop/linux/filter.h\"\n");
    for (unsigned i = 0; i <= FILTER_INNER; i++) {
        if (seccomp_api_set(API_WITH_NOTIFICATION) != 0 || !print_variant(i)) {
            (void)fprintf(stderr, "libseccomp could not export filter variant %u\n", i);
            return EXIT_FAILURE;
        }
    }
    printf("\nconst struct sock_fprog filter_programs[] = {\n");
    for (unsigned i = 0; i <= FILTER_INNER; i++)
        printf("    {COUNT_OF(variant_%u), (struct sock_filter *)variant_%u},\n", i, i);
    printf("};\n");
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
