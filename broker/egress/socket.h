/* Small things to do with any socket. */
#ifndef POSTERN_EGRESS_SOCKET_H
#define POSTERN_EGRESS_SOCKET_H

#include <stdint.h>

/* -1 if it cannot be read. */
int socket_integer_option(int fd, int level, int name);
/* For poll()'s events, until a deadline by clock_ms(). Returns an errno. */
int socket_await(int fd, short events, uint64_t deadline);
/* Closing it will then reset the connection, which its peer cannot take for the end of the data. */
void socket_reset_on_close(int fd);
/* Turns off Nagle's delay, if it is TCP. */
void socket_send_at_once(int fd);

#endif
