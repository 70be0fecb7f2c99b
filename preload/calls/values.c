/* An argument or a result, as its prototype says to show it. */
#include "preload/calls/calls.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "preload/linux/raw.h"

enum {
    SMALLEST_PAGE = 4096
};

/* The kernel does the reading, so a bad address is an error and no fault. It may refuse all of a
 * range that is bad in part, hence one range for each page. Returns how much could be read. */
static size_t copy_safely(char *to, uintptr_t from, size_t size)
{
    size_t in_page = SMALLEST_PAGE - from % SMALLEST_PAGE;
    size_t first = size < in_page ? size : in_page;
    struct iovec here = {to, size};
    struct iovec there[] = {{(void *)from, first}, {(void *)(from + first), size - first}};
    long copied = RAW(process_vm_readv, RAW(gettid, 0), (long)&here, 1, (long)there, 2);
    return copied < 0 ? 0 : (size_t)copied;
}

static struct report_value read_string(uintptr_t address, char *text)
{
    size_t copied = address ? copy_safely(text, address, REPORT_TEXT_MAX) : 0;
    if (!copied)
        return (struct report_value){.type = REPORT_POINTER, .natural = address};
    size_t size = strnlen(text, copied);
    char next = 1;
    if (size == REPORT_TEXT_MAX)
        copy_safely(&next, address + size, 1);
    return (struct report_value){
        .type = REPORT_STRING, .text = text, .size = (uint32_t)size, .cut = size == copied && next};
}

#define READ(kind, field, c_type)                                \
    __extension__({                                              \
        c_type bits;                                             \
        memcpy(&bits, slot, sizeof bits);                        \
        (struct report_value){.type = (kind), .field = +(bits)}; \
    })

struct report_value value_read(char type, const void *slot, char *text)
{
    switch (type) {
    case SIGNATURE_INT8:
        return READ(REPORT_SIGNED, integer, int8_t);
    case SIGNATURE_INT16:
        return READ(REPORT_SIGNED, integer, int16_t);
    case SIGNATURE_INT32:
        return READ(REPORT_SIGNED, integer, int32_t);
    case SIGNATURE_INT64:
        return READ(REPORT_SIGNED, integer, int64_t);
    case SIGNATURE_UINT8:
        return READ(REPORT_UNSIGNED, natural, uint8_t);
    case SIGNATURE_UINT16:
        return READ(REPORT_UNSIGNED, natural, uint16_t);
    case SIGNATURE_UINT32:
        return READ(REPORT_UNSIGNED, natural, uint32_t);
    case SIGNATURE_UINT64:
        return READ(REPORT_UNSIGNED, natural, uint64_t);
    case SIGNATURE_FLOAT:
        return READ(REPORT_REAL, real, float);
    case SIGNATURE_DOUBLE:
        return READ(REPORT_REAL, real, double);
    case SIGNATURE_LONG_DOUBLE:
        return READ(REPORT_REAL, real, long double);
    case SIGNATURE_POINTER:
        return READ(REPORT_POINTER, natural, uintptr_t);
    case SIGNATURE_STRING:
        return read_string(READ(REPORT_POINTER, natural, uintptr_t).natural, text);
    default:
        return (struct report_value){.type = REPORT_VOID};
    }
}
