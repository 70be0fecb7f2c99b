/* Lockdown, stage by stage. */
#include "broker/backstop/linux/filter.h"
#include "broker/backstop/linux/landlock.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/scope.h"

enum {
    FILE_OWNERSHIP = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER,
};

struct backstop {
    int broker_ruleset;
    int command_ruleset;
    const struct sock_fprog *filter;
};

struct backstop *backstop_compile(const struct policy *policy, const struct support *support,
                                  enum reads reads, const int *writable, size_t writable_count,
                                  struct failure *failure)
{
    int abi = support->landlock_abi;
    AUTO_FD int outer = landlock_broker_ruleset(policy, abi, writable, writable_count);
    AUTO_FD int inner =
        outer < 0 ? -1 : landlock_command_ruleset(policy, abi, reads == READS_STRICT);
    if (inner < 0) {
        failure_set(failure, "cannot build the Landlock rules: %s", strerror(errno));
        return NULL;
    }
    struct filter_variant variant = {reads, abi >= LANDLOCK_ABI_SCOPES,
                                     policy_has_command_rules(policy)};
    struct backstop *backstop = memory_new(sizeof *backstop);
    *backstop = (struct backstop){scope_take_fd(&outer), scope_take_fd(&inner),
                                  &filter_programs[filter_index(variant)]};
    return backstop;
}

void backstop_free(struct backstop *backstop)
{
    if (!backstop)
        return;
    close(backstop->broker_ruleset);
    close(backstop->command_ruleset);
    free(backstop);
}

static int keep_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) != 0)
        return errno;
    kept &= sets[0].permitted;
    sets[0] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
    sets[1] = (struct __user_cap_data_struct){0};
    return syscall(SYS_capset, &header, sets) == 0 ? 0 : errno;
}

/* Anyone but root would lose their capabilities at exec, so the broker must not keep them. */
static uint32_t command_capabilities(void)
{
    return geteuid() == 0 ? FILE_OWNERSHIP : 0;
}

int backstop_limit_broker(void)
{
    /* no_new_privs already stops an exec from regaining any. This is a second lock, where allowed.
     */
    for (unsigned long i = 0; i < 64; i++)
        if (!((uint64_t)FILE_OWNERSHIP >> i & 1) && prctl(PR_CAPBSET_DROP, i, 0, 0, 0) != 0)
            break;
    /* To read a non-dumpable caller. Landlock keeps the serving threads from any other process. */
    return keep_capabilities(command_capabilities() | 1 << CAP_SYS_PTRACE);
}

int backstop_confine_thread(const struct backstop *backstop)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   landlock_enter(backstop->broker_ruleset) == 0
               ? 0
               : errno;
}

int backstop_confine_command(const struct backstop *backstop)
{
    int error = keep_capabilities(command_capabilities());
    return error || landlock_enter(backstop->command_ruleset) == 0 ? error : errno;
}

int backstop_filter_command(const struct backstop *backstop, int *listener)
{
    /* Without WAIT_KILLABLE_RECV, a signal would restart a call that the broker has already done.
     */
    *listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                             SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                                 FILTER_WAIT_KILLABLE,
                             backstop->filter);
    return *listener < 0 ? errno : 0;
}
