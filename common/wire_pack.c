#include "common/wire.h"

#include <string.h>

#include <msgpack/pack.h>

struct wire_value wire_integer(int64_t integer)
{
    return (struct wire_value){.type = WIRE_INTEGER, .integer = integer};
}

struct wire_value wire_bytes(const void *bytes, size_t size)
{
    if (!bytes)
        return (struct wire_value){.type = WIRE_NIL};
    return (struct wire_value){.type = WIRE_BYTES, .size = (uint32_t)size, .bytes = bytes};
}

struct wire_value wire_string(const char *text)
{
    return wire_bytes(text, text ? strlen(text) + 1 : 0);
}

static int add_part(struct wire_packet *packet, const void *bytes, size_t size)
{
    if (packet->part_count == sizeof packet->parts / sizeof packet->parts[0])
        return -1;
    packet->parts[packet->part_count++] = (struct iovec){(void *)bytes, size};
    return 0;
}

static int add_head(void *context, const char *bytes, size_t size)
{
    struct wire_packet *packet = context;
    if (size > sizeof packet->heads - packet->heads_used)
        return -1;
    char *copy = memcpy(packet->heads + packet->heads_used, bytes, size);
    packet->heads_used += size;

    struct iovec *last = packet->part_count ? &packet->parts[packet->part_count - 1] : NULL;
    if (!last || (char *)last->iov_base + last->iov_len != copy)
        return add_part(packet, copy, size);
    last->iov_len += size;
    return 0;
}

static int pack_value(msgpack_packer *packer, const struct wire_value *value)
{
    if (value->type == WIRE_NIL)
        return msgpack_pack_nil(packer);
    if (value->type == WIRE_INTEGER)
        return msgpack_pack_int64(packer, value->integer);
    return msgpack_pack_bin(packer, value->size) ||
           add_part(packer->data, value->bytes, value->size);
}

bool wire_pack(const struct wire_value *values, size_t count, struct wire_packet *packet)
{
    packet->part_count = packet->heads_used = 0;
    msgpack_packer packer;
    msgpack_packer_init(&packer, packet, add_head);
    int failed = msgpack_pack_array(&packer, count);
    for (size_t i = 0; i < count && !failed; i++)
        failed = pack_value(&packer, &values[i]);
    return !failed;
}
