#include "broker/caller/message.h"

#include <string.h>
#include <time.h>

enum {
    PATH = 1,   /* the first target has a path */
    OBJECT = 2, /* or may be a bare descriptor */
    SECOND = 4,
    NAME = 8,
    DATA = 16,
    CWD = 32, /* the second target may be ".", for a relative socket address */
};

static const unsigned char shapes[CALL_FIRST_TRAP_ONLY] = {
    [CALL_OPEN] = PATH,
    [CALL_MKDIR] = PATH,
    [CALL_MKNOD] = PATH,
    [CALL_UNLINK] = PATH,
    [CALL_RENAME] = PATH | SECOND,
    [CALL_LINK] = PATH | SECOND,
    [CALL_SYMLINK] = PATH | NAME,
    [CALL_TRUNCATE] = PATH,
    [CALL_CHMOD] = PATH | OBJECT,
    [CALL_CHOWN] = PATH | OBJECT,
    [CALL_UTIMES] = PATH | OBJECT | DATA,
    [CALL_SETXATTR] = PATH | OBJECT | NAME | DATA,
    [CALL_REMOVEXATTR] = PATH | OBJECT | NAME,
    [CALL_EXEC] = PATH | DATA,
    [CALL_LOOKUP] = NAME,
    [CALL_CONNECT] = OBJECT | DATA | CWD,
    [CALL_BIND] = OBJECT | DATA | CWD,
    [CALL_LISTEN] = OBJECT,
};

static bool take_string(const struct wire_value *value, const char **string)
{
    *string = value->type == WIRE_BYTES ? value->bytes : NULL;
    if (!*string)
        return value->type == WIRE_NIL;
    return value->size > 0 && value->size <= WIRE_STRING_MAX &&
           strnlen(*string, value->size) == value->size - 1;
}

static bool take_data(const struct wire_value *value, struct request *request)
{
    if (value->type != WIRE_BYTES)
        return value->type == WIRE_NIL;
    request->data = value->bytes;
    request->size = value->size;
    if (request->call == CALL_UTIMES)
        return value->size == 2 * sizeof(struct timespec);
    if (request->call == CALL_EXEC && value->size && ((const char *)value->bytes)[value->size - 1])
        return false;
    return (shapes[request->call] & DATA) && value->size <= WIRE_DATA_MAX;
}

static bool take_numbers(const struct wire_value *values, struct message *message,
                         struct request *request)
{
    for (size_t i = 0; i <= REQUEST_DESCRIPTORS; i++)
        if (values[i].type != WIRE_INTEGER)
            return false;
    if (values[REQUEST_CALL].integer < 0 || values[REQUEST_CALL].integer >= CALL_FIRST_TRAP_ONLY)
        return false;
    request->call = (enum call)values[REQUEST_CALL].integer;
    request->flags = (int)values[REQUEST_FLAGS].integer;
    request->mode = (uint16_t)values[REQUEST_MODE].integer;
    request->number[0] = values[REQUEST_X].integer;
    request->number[1] = values[REQUEST_Y].integer;
    message->thread = (pid_t)values[REQUEST_THREAD].integer;
    message->umask = (mode_t)values[REQUEST_UMASK].integer & 0777;
    return true;
}

static bool target_fits(const char *path, bool has_fd, unsigned shape)
{
    if (path)
        return (shape & PATH) && has_fd == (path[0] != '/');
    return has_fd ? (shape & OBJECT) != 0 : !(shape & (PATH | OBJECT));
}

bool message_decode(struct message *message, struct request *request)
{
    struct wire_value values[REQUEST_FIELDS];
    *request = (struct request){.target = {{.fd = -1}, {.fd = -1}}};
    if (!wire_unpack(message->bytes, message->size, values, REQUEST_FIELDS) ||
        !take_numbers(values, message, request) ||
        !take_string(&values[REQUEST_PATH], &request->target[0].path) ||
        !take_string(&values[REQUEST_SECOND_PATH], &request->target[1].path) ||
        !take_string(&values[REQUEST_NAME], &request->name) ||
        !take_data(&values[REQUEST_DATA], request))
        return false;

    unsigned shape = shapes[request->call];
    int64_t attached = values[REQUEST_DESCRIPTORS].integer;
    bool first = attached & 1;
    bool second = attached & 2;
    bool has_second = (shape & SECOND) || ((shape & CWD) && second);
    if (attached < 0 || attached > 3 || message->fd_count != (size_t)first + second ||
        !target_fits(request->target[0].path, first, shape) ||
        !target_fits(request->target[1].path, second, has_second ? PATH : 0) ||
        !request->name != !(shape & NAME))
        return false;
    request->target[0].fd = first ? message->fds[0] : -1;
    request->target[1].fd = second ? message->fds[first] : -1;
    message->fd_count = 0;
    return true;
}
