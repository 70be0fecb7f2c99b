/* libpostern-calls: the preload, with wrappers for the functions that `trace --call` names.
 *
 * A run with --call gets this library in the plain preload's place, so whatever keeps that one
 * loaded keeps this one. The preload's rules hold here too: nothing allocates, and errno is left as
 * the traced function set it. This library's own imports are bound when it is loaded and are never
 * redirected, so any function can be traced without the tracer meeting itself.
 */
#ifndef POSTERN_PRELOAD_CALLS_H
#define POSTERN_PRELOAD_CALLS_H

#include <ffi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/report.h"
#include "common/signature.h"

enum {
    /* As many as any supported processor passes in registers. */
    REGISTER_ARGUMENTS = 8
};

struct function {
    struct signature signature;
    ffi_cif interface;
    ffi_type *types[SIGNATURE_PARAMETERS_MAX + 2 * REGISTER_ARGUMENTS];
};

/* ---- functions.c ---- */

/* Reads the run's settings, once. Returns the functions, and how many there are. */
struct function *functions_load(size_t *count);

/* ---- wrappers.c. Only one thread at a time may make wrappers. ---- */

/* Code that calls `target` and reports the call as one of `function`. 0 if there is no memory. */
uintptr_t wrapper_make(struct function *function, uintptr_t target);
/* The one that was made already, or 0. */
uintptr_t wrapper_find(const char *name, uintptr_t target);

/* ---- values.c ---- */

/* `slot` holds a value of `type`. A string is copied to `text`, which has REPORT_TEXT_MAX bytes. */
struct report_value value_read(char type, const void *slot, char *text);

#endif
