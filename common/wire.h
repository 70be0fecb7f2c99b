/* Messages between the preload and the broker: one flat msgpack array a packet, on a SOCK_SEQPACKET
 * socket, with descriptors attached. Nothing here allocates, so the preload can use it anywhere.
 *
 *   request  [call, thread, umask, flags, mode, x, y, descriptors, path, path, name, data]
 *   reply    [answer, value, data]
 *
 * Numbers are integers. The rest are nil or bin; strings include their NUL. Bit N of `descriptors`
 * says that a descriptor for target N is attached.
 */
#ifndef POSTERN_WIRE_H
#define POSTERN_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum {
    WIRE_STRING_MAX = 4096, /* with the NUL */
    WIRE_DATA_MAX = 65536,
    WIRE_REQUEST_MAX = WIRE_DATA_MAX + 3 * WIRE_STRING_MAX + 128,
    WIRE_ADDRESS_SIZE = 16, /* a lookup's reply is a row of IPv6 or IPv4-mapped addresses */
    WIRE_ADDRESSES_MAX = 32,
    WIRE_REPLY_DATA_MAX = WIRE_ADDRESS_SIZE * WIRE_ADDRESSES_MAX,
    WIRE_REPLY_OVERHEAD = 16,
};

enum request_field {
    REQUEST_CALL,
    REQUEST_THREAD,
    REQUEST_UMASK,
    REQUEST_FLAGS,
    REQUEST_MODE,
    REQUEST_X,
    REQUEST_Y,
    REQUEST_DESCRIPTORS,
    REQUEST_PATH,
    REQUEST_SECOND_PATH,
    REQUEST_NAME,
    REQUEST_DATA,
    REQUEST_FIELDS
};

enum reply_field {
    REPLY_ANSWER,
    REPLY_VALUE,
    REPLY_DATA,
    REPLY_FIELDS
};

enum answer_kind {
    ANSWER_FAILED,   /* `value` is an errno (an EAI_ code for a lookup): denied, or it failed */
    ANSWER_DONE,     /* `value` is the result, unless a descriptor comes back */
    ANSWER_PROCEED,  /* the caller makes the call itself */
    ANSWER_TERMINAL, /* done, and the descriptor is a terminal that a session leader acquires */
    ANSWER_DECLINED, /* only to a request in a mailbox: nothing was done; ask through the socket */
};

enum wire_type {
    WIRE_NIL,
    WIRE_INTEGER,
    WIRE_BYTES
};

struct wire_value {
    enum wire_type type;
    uint32_t size;
    union {
        int64_t integer;
        const void *bytes;
    };
};

/* A packed message. Bodies are not copied: `parts` points at them and into `heads`. */
struct wire_packet {
    struct iovec parts[9];
    size_t part_count;
    char heads[112];
    size_t heads_used;
};

struct wire_value wire_integer(int64_t integer);
/* Both give nil for NULL. */
struct wire_value wire_bytes(const void *bytes, size_t size);
struct wire_value wire_string(const char *text);

/* Takes a request's or a reply's fields; false if `values` is bigger than either. */
bool wire_pack(const struct wire_value *values, size_t count, struct wire_packet *packet);
/* True only if the packet is exactly one flat array of `count` values, which point into it. */
bool wire_unpack(const void *packet, size_t size, struct wire_value *values, size_t count);

#endif
