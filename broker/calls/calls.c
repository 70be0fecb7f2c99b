#include "broker/calls/calls.h"

#include <string.h>

#include "broker/calls/prototype.h"
#include "broker/calls/tokens.h"
#include "common/report.h"

_Static_assert((int)SIGNATURE_PARAMETERS_MAX <= (int)REPORT_VALUES_MAX, "a call fits a report");
_Static_assert((sizeof(struct signature) + 1) * SIGNATURE_FUNCTIONS_MAX < REPORT_SETTINGS_MAX,
               "the signatures fit the settings");

/* A wrapper's frame between these and their caller would change what they do. */
static const struct {
    const char *names;
    const char *reason;
} unwrappable[] = {
    {"setjmp _setjmp sigsetjmp __sigsetjmp getcontext vfork __vfork",
     "it returns a second time, into a wrapper that has gone"},
    {"dlopen dlmopen dlsym dlvsym", "what it finds depends on which library calls it"},
    {"__tls_get_addr mcount _mcount __fentry__ __gmon_start__",
     "the compiler calls it by a convention of its own"},
};

/* Their usual prototypes do not say so. */
static const char NOT_RETURNING[] =
    "exit _exit _Exit quick_exit abort pthread_exit thrd_exit longjmp _longjmp siglongjmp "
    "__longjmp_chk __assert_fail __stack_chk_fail __cxa_throw __cxa_rethrow __libc_start_main "
    "execve execv execvp execvpe execveat fexecve";

static bool check_room(const struct traced_calls *calls, const char *name, struct failure *failure)
{
    for (size_t i = 0; i < calls->names.count; i++)
        if (strcmp(calls->names.items[i], name) == 0)
            return failure_set(failure, "%s was given already", name);
    return calls->names.count < SIGNATURE_FUNCTIONS_MAX ||
           failure_set(failure, "at most %d functions can be traced at once",
                       SIGNATURE_FUNCTIONS_MAX);
}

static bool check_wrappable(const char *name, struct failure *failure)
{
    for (size_t i = 0; i < COUNT_OF(unwrappable); i++)
        if (token_is_among(token_first(name), unwrappable[i].names))
            return failure_set(failure, "%s cannot be traced: %s", name, unwrappable[i].reason);
    return true;
}

bool traced_calls_add(struct traced_calls *calls, const char *prototype, struct failure *failure)
{
    struct signature signature;
    struct failure reason;
    if (!prototype_parse(prototype, &signature, &reason) ||
        !check_wrappable(signature.name, &reason) || !check_room(calls, signature.name, &reason))
        return failure_set(failure, "--call '%.400s': %s", prototype, reason.message);
    if (token_is_among(token_first(signature.name), NOT_RETURNING))
        signature.result = SIGNATURE_NO_RETURN;
    strings_add(&calls->names, memory_copy(signature.name));
    buffer_format(&calls->settings, "%s:%c%s\n", signature.name, signature.result,
                  signature.parameters);
    return true;
}

void traced_calls_release(struct traced_calls *calls)
{
    strings_clear(&calls->names);
    buffer_release(&calls->settings);
}
