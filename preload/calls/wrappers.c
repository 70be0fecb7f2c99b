/* A libffi closure for each definition of a traced function.
 *
 * A wrapper keeps no state between calls and takes no lock, so threads, recursion, signal handlers,
 * forks, longjmp and exceptions need no care. Each lives in a page of its own, which is never
 * writable and executable at once, and is never freed: the program may have kept its address.
 * libffi's own allocator would call malloc and open files.
 */
#include "preload/calls/calls.h"

#include <string.h>
#include <sys/mman.h>

#include "preload/preload.h"

struct wrapper {
    ffi_closure closure; /* first, so that its code is at the wrapper's address */
    const struct function *function;
    uintptr_t target;
    const struct wrapper *older;
};

static const struct wrapper *_Atomic newest;

/* Apart, so that the result's text takes no stack while the function runs. */
static __attribute__((noinline)) void report(struct report_call call, char type, const void *result)
{
    char text[type == SIGNATURE_STRING ? REPORT_TEXT_MAX : 1];
    call.result = value_read(type, result, text);
    postern_report_call(&call);
}

static size_t count_strings(const char *types)
{
    size_t count = 0;
    for (; *types; types++)
        count += *types == SIGNATURE_STRING;
    return count;
}

/* Strings are copied first, since the function may change or free them. */
static void on_call(ffi_cif *interface, void *result, void **arguments, void *context)
{
    const struct wrapper *wrapper = context;
    const struct signature *signature = &wrapper->function->signature;
    size_t count = strlen(signature->parameters);
    struct report_value values[count + 1];
    char texts[count_strings(signature->parameters) * REPORT_TEXT_MAX + 1];
    char *text = texts;
    for (size_t i = 0; i < count; i++) {
        values[i] = value_read(signature->parameters[i], arguments[i], text);
        text += values[i].type == REPORT_STRING ? values[i].size : 0;
    }
    struct report_call call = {
        .function = signature->name, .values = values, .value_count = count, .began = ring_now()};
    if (signature->result == SIGNATURE_NO_RETURN)
        postern_report_call(&call);
    ffi_call(interface, FFI_FN(wrapper->target), result, arguments);
    call.duration = ring_now() - call.began;
    if (signature->result != SIGNATURE_NO_RETURN)
        report(call, signature->result, result);
}

uintptr_t wrapper_find(const char *name, uintptr_t target)
{
    const struct wrapper *wrapper = newest;
    while (wrapper &&
           (wrapper->target != target || strcmp(wrapper->function->signature.name, name) != 0))
        wrapper = wrapper->older;
    return (uintptr_t)wrapper;
}

/* The linker sends the hooks' calls of next_symbol() here. A call that a hook passes on to libc has
 * been reported once already. */
void *__real_next_symbol(const char *name, void *_Atomic *cache);
void *__wrap_next_symbol(const char *name, void *_Atomic *cache);
void *__wrap_next_symbol(const char *name, void *_Atomic *cache)
{
    void *found = __real_next_symbol(name, cache);
    for (const struct wrapper *wrapper = newest; wrapper; wrapper = wrapper->older)
        if (wrapper == found)
            return (void *)wrapper->target;
    return found;
}

uintptr_t wrapper_make(struct function *function, uintptr_t target)
{
    uintptr_t known = wrapper_find(function->signature.name, target);
    if (known)
        return known;
    long page = RAW(mmap, 0, sizeof(struct wrapper), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (page <= 0)
        return 0;
    struct wrapper *wrapper = (struct wrapper *)page;
    *wrapper = (struct wrapper){.function = function, .target = target, .older = newest};
    if (ffi_prep_closure_loc(&wrapper->closure, &function->interface, on_call, wrapper, wrapper) !=
            FFI_OK ||
        RAW(mprotect, page, sizeof *wrapper, PROT_READ | PROT_EXEC) != 0) {
        RAW(munmap, page, sizeof *wrapper);
        return 0;
    }
    newest = wrapper;
    return (uintptr_t)wrapper;
}
