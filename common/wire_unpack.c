/* msgpack-c's parser, instantiated without its allocator. Its stack is one level deep, so anything
 * nested is an error, and every type that the wire format lacks is refused by a callback. */
#include "common/wire.h"

#define NDEBUG /* its one assertion would need a symbol that only glibc has */
#define MSGPACK_EMBED_STACK_SIZE 1
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

struct reader {
    struct wire_value *values;
    size_t expected;
    size_t count;
};

static int accept_integer(int64_t integer, struct wire_value *value)
{
    *value = wire_integer(integer);
    return 0;
}

static int accept_bytes(const char *bytes, unsigned size, struct wire_value *value)
{
    *value = wire_bytes(size ? bytes : "", size);
    return 0;
}

static int accept_nil(struct wire_value *value)
{
    *value = wire_bytes(NULL, 0);
    return 0;
}

static int accept_array(const struct reader *reader, size_t count, struct wire_value *value)
{
    return count == reader->expected ? accept_nil(value) : -1;
}

static int accept_item(struct reader *reader, struct wire_value value)
{
    reader->values[reader->count++] = value;
    return 0;
}

#define on_root(reader) wire_bytes(NULL, 0)
#define on_nil(reader, value) accept_nil(value)
#define on_uint8(reader, number, value) accept_integer(number, value)
#define on_uint16 on_uint8
#define on_uint32 on_uint8
#define on_uint64(reader, number, value) \
    ((number) > INT64_MAX ? -1 : accept_integer((int64_t)(number), value))
#define on_int8 on_uint8
#define on_int16 on_uint8
#define on_int32 on_uint8
#define on_int64 on_uint8
#define on_bin(reader, packet, bytes, size, value) accept_bytes(bytes, size, value)
#define on_array(reader, count, value) accept_array(reader, count, value)
#define on_array_item(reader, array, value) accept_item(reader, value)
#define on_true(...) (-1)
#define on_false(...) (-1)
#define on_float(...) ((void)mem, -1)
#define on_double on_float
#define on_str(...) (-1)
#define on_ext(...) (-1)
#define on_map(...) (-1)
#define on_map_item(...) (-1)

#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(type, name) static inline type parser##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object struct wire_value
#define msgpack_unpack_user struct reader
#include <msgpack/unpack_template.h>

bool wire_unpack(const void *packet, size_t size, struct wire_value *values, size_t count)
{
    struct parser_context parser = {.user = {.values = values, .expected = count}};
    size_t used = 0;
    parser_init(&parser);
    return parser_execute(&parser, packet, size, &used) == 1 && used == size &&
           parser.user.count == count;
}
