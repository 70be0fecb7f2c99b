/* The probe performs named acts and reports how each ended, one line an act: "OK", with a detail
 * where the act has one, or the name of the errno. It judges nothing; the tests do. */
#ifndef POSTERN_PROBE_H
#define POSTERN_PROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* `perform` gets at least `argument_count` arguments, ended by NULL. It returns a negative number
 * and sets errno if it failed. A table of acts ends with an empty entry. */
struct act {
    const char *name;
    int argument_count;
    long (*perform)(char **arguments);
};

extern const struct act call_acts[], file_acts[], network_acts[], process_acts[], race_acts[];

/* Exits if `words` is no act with enough arguments. */
const struct act *probe_find_act(char **words);
long probe_number(const char *text);
/* Adds to the detail of the current act's line. */
void probe_detail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void probe_detail_hex(const void *bytes, size_t size);
/* The caller frees the result, which has a NUL after its `size` bytes. */
char *probe_from_hex(const char *text, size_t *size);
/* Closes `fd` and passes `result` and errno on. */
long probe_close(int fd, long result);
/* Exits for a mistake in the test, so that it cannot pass for a refusal. */
void probe_misuse(const char *what, const char *subject) __attribute__((noreturn));

/* Restarts the program without the preload, if it is loaded. From then on CALL bypasses libc and
 * puts `mark` in the sixth argument of every call that leaves it zero. */
void raw_enter(char **argv, long mark);
bool raw_enabled(void);
long raw_call(long number, const long arguments[6]);

#define RAW_WORDS(a, b, c, d, e, f, ...)                                 \
    (const long[6])                                                      \
    {                                                                    \
        (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f) \
    }
#define RAW(name, ...) raw_call(SYS_##name, RAW_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
/* One act, spelled both ways: the libc call, then the system call and its arguments. */
#define CALL(libc, name, ...) (raw_enabled() ? RAW(name, __VA_ARGS__) : (long)(libc))

struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

/* Reads "192.0.2.1:80", "[::1]:80", "@abstract", or a path with a slash in it. */
struct endpoint endpoint_parse(const char *text);
void endpoint_describe(const void *address);
/* Connects a new stream socket, sends a greeting and closes it. */
long network_greet(const struct endpoint *endpoint);

#endif
