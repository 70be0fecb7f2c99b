/* From signatures to libffi's call interfaces.
 *
 * A prototype comes from the user, and may be wrong. So that a mistake spoils the trace rather than
 * the program, a wrapper passes on every argument register, whole, whether the prototype mentions
 * it or not. The declared types only decide how the bits are shown. That relies on a 64-bit,
 * little-endian convention in which a small argument takes a whole register or stack slot.
 */
#include "preload/calls/calls.h"

#include <string.h>

#ifdef __x86_64__
#define INTEGER_REGISTERS 6
#else
#define INTEGER_REGISTERS REGISTER_ARGUMENTS
#endif

static struct function functions[SIGNATURE_FUNCTIONS_MAX];

static ffi_type *carrier(char type)
{
    if (type == SIGNATURE_LONG_DOUBLE)
        return &ffi_type_longdouble;
    return type == SIGNATURE_FLOAT || type == SIGNATURE_DOUBLE ? &ffi_type_double
                                                               : &ffi_type_uint64;
}

static bool prepare(struct function *function)
{
    unsigned count = 0;
    unsigned integers = 0;
    unsigned reals = 0;
    for (const char *type = function->signature.parameters; *type; type++) {
        function->types[count++] = carrier(*type);
        integers += carrier(*type) == &ffi_type_uint64;
        reals += carrier(*type) == &ffi_type_double;
    }
    for (; integers < INTEGER_REGISTERS; integers++)
        function->types[count++] = &ffi_type_uint64;
    for (; reals < REGISTER_ARGUMENTS; reals++)
        function->types[count++] = &ffi_type_double;
    return ffi_prep_cif(&function->interface, FFI_DEFAULT_ABI, count,
                        carrier(function->signature.result), function->types) == FFI_OK;
}

/* Returns the next line, or NULL if this is none. */
static const char *read_signature(const char *line, struct signature *signature)
{
    const char *colon = strchr(line, ':');
    const char *end = colon ? strchr(colon, '\n') : NULL;
    if (!end || colon - line > SIGNATURE_NAME_MAX || end - colon < 2 ||
        end - colon - 2 > SIGNATURE_PARAMETERS_MAX)
        return NULL;
    memcpy(signature->name, line, (size_t)(colon - line));
    signature->result = colon[1];
    memcpy(signature->parameters, colon + 2, (size_t)(end - colon - 2));
    return end + 1;
}

static void do_nothing(void)
{
}

/* A libffi that is a library of its own may bind its imports lazily. They must not be wrappers. */
static void warm_up(struct function *function)
{
    long double zero = 0;
    ffi_arg result;
    void *arguments[sizeof function->types / sizeof(void *)];
    ffi_cif interface = function->interface;
    for (unsigned i = 0; i < interface.nargs; i++)
        arguments[i] = &zero;
    if (ffi_prep_cif(&interface, FFI_DEFAULT_ABI, interface.nargs, &ffi_type_void,
                     function->types) == FFI_OK)
        ffi_call(&interface, do_nothing, &result, arguments);
}

struct function *functions_load(size_t *count)
{
    const char *line = postern_report_settings();
    for (*count = 0; line && *count < SIGNATURE_FUNCTIONS_MAX; ++*count) {
        line = read_signature(line, &functions[*count].signature);
        if (!line || !prepare(&functions[*count]))
            break;
        warm_up(&functions[*count]);
    }
    return functions;
}
