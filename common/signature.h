/* The functions that `trace --call` traces, as the broker describes them to the run's processes.
 *
 * Each is one line: its name, a colon, then a letter for the result and one for each parameter.
 * `long strtol(const char *, char **, int)` is "strtol:lspi\n".
 */
#ifndef POSTERN_SIGNATURE_H
#define POSTERN_SIGNATURE_H

enum {
    SIGNATURE_FUNCTIONS_MAX = 64,
    SIGNATURE_NAME_MAX = 200,
    SIGNATURE_PARAMETERS_MAX = 32,
};

enum signature_type {
    SIGNATURE_VOID = 'v',
    SIGNATURE_NO_RETURN = 'n', /* as a result: the call is reported when it begins */
    SIGNATURE_INT8 = 'b',
    SIGNATURE_INT16 = 'h',
    SIGNATURE_INT32 = 'i',
    SIGNATURE_INT64 = 'l',
    SIGNATURE_UINT8 = 'B',
    SIGNATURE_UINT16 = 'H',
    SIGNATURE_UINT32 = 'I',
    SIGNATURE_UINT64 = 'L',
    SIGNATURE_FLOAT = 'f',
    SIGNATURE_DOUBLE = 'd',
    SIGNATURE_LONG_DOUBLE = 'e',
    SIGNATURE_POINTER = 'p',
    SIGNATURE_STRING = 's',
};

struct signature {
    char name[SIGNATURE_NAME_MAX + 1];
    char result;
    char parameters[SIGNATURE_PARAMETERS_MAX + 1];
};

#endif
