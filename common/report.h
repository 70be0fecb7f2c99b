/* How code inside a traced process reports a library call. The preload exports these two functions.
 *
 * Neither allocates, locks or changes errno, so both are safe in a signal handler, after a fork and
 * before the preload's constructors. Outside a traced run they do nothing.
 */
#ifndef POSTERN_REPORT_H
#define POSTERN_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REPORT_VALUES_MAX = 32,
    REPORT_TEXT_MAX = 1024, /* a longer string is cut here */
    REPORT_SETTINGS_MAX = 16384,
};

enum report_type {
    REPORT_VOID,
    REPORT_SIGNED,
    REPORT_UNSIGNED,
    REPORT_REAL,
    REPORT_POINTER, /* also a string that is NULL or cannot be read */
    REPORT_STRING,
    REPORT_TYPES
};

struct report_value {
    enum report_type type;
    bool cut;      /* the string went on */
    uint32_t size; /* of the string, without a NUL */
    union {
        int64_t integer;
        uint64_t natural; /* also a pointer */
        double real;
        const char *text; /* `size` bytes that are safe to read */
    };
};

struct report_call {
    const char *function;
    uint64_t began; /* CLOCK_MONOTONIC, in nanoseconds */
    uint64_t duration;
    const struct report_value *values;
    size_t value_count;
    struct report_value result;
};

/* Once this returns, the call is in the trace, in order with the process's other events, even if
 * the process is then killed. It waits while the trace's reader is behind. */
void postern_report_call(const struct report_call *call);

/* The text that the broker was given for this run's processes, whatever has become of their
 * environment. NULL if there is none. */
const char *postern_report_settings(void);

#endif
