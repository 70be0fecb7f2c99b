/* A hook and an interpose entry for each form in the table.
 *
 * Every fixed argument is an integer or a pointer, and both processors pass the first six in
 * registers, so one signature serves. A variadic argument is the exception: arm64 passes it on the
 * stack, so open must be both defined and called as the variadic function that it is.
 */
#include "preload/darwin/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "common/darwin/abi.h"

static int conclude(int result, enum form form, const long raw[6])
{
    if (result != -1 || errno != EPERM)
        return result;
    errno = appeal(call_form_of(form), raw);
    return errno ? -1 : 0;
}

#define PLAIN(name, symbol)                                                  \
    int real_##name(long, long, long, long, long, long) __asm__("_" symbol); \
    static int hook_##name(long a, long b, long c, long d, long e, long f)   \
    {                                                                        \
        return conclude(real_##name(a, b, c, d, e, f), FORM_##name,          \
                        (const long[6]){a, b, c, d, e, f});                  \
    }

#define SPAWN(name, symbol)                                                                       \
    int real_##name(long, long, long, long, long, long) __asm__("_" symbol);                      \
    static int hook_##name(long a, long b, long c, long d, long e, long f)                        \
    {                                                                                             \
        int error = real_##name(a, b, c, d, e, f);                                                \
        return error == EPERM ? appeal(call_form_of(FORM_##name), (const long[6]){a, b}) : error; \
    }

#define TAKE_MODE(mode, flags)                          \
    va_list rest;                                       \
    va_start(rest, flags);                              \
    int mode = (flags)&O_CREAT ? va_arg(rest, int) : 0; \
    va_end(rest)

#define OPEN(name, symbol)                                           \
    int real_##name(const char *, int, ...) __asm__("_" symbol);     \
    static int hook_##name(const char *path, int flags, ...)         \
    {                                                                \
        TAKE_MODE(mode, flags);                                      \
        return conclude(real_##name(path, flags, mode), FORM_##name, \
                        (const long[6]){(long)path, flags});         \
    }

#define OPENAT(name, symbol)                                                    \
    int real_##name(int, const char *, int, ...) __asm__("_" symbol);           \
    static int hook_##name(int directory, const char *path, int flags, ...)     \
    {                                                                           \
        TAKE_MODE(mode, flags);                                                 \
        return conclude(real_##name(directory, path, flags, mode), FORM_##name, \
                        (const long[6]){directory, (long)path, flags});         \
    }

#define OWN(name, symbol) __typeof__(hook_##name) real_##name __asm__("_" symbol);

#define FORM(kind, name, symbol, call, roles, flags) kind(name, symbol)
#include "common/darwin/forms.h"
#undef FORM

static const struct {
    void (*replacement)(void);
    void (*original)(void);
} entries[] __attribute__((used, section("__DATA,__interpose"))) = {
#define FORM(kind, name, symbol, call, roles, flags) \
    {(void (*)(void))hook_##name, (void (*)(void))real_##name},
#include "common/darwin/forms.h"
#undef FORM
};
