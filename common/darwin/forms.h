/* The functions of libSystem that the preload interposes:
 *
 *   FORM(kind, name, symbol, call, roles, implied flags)
 *
 * common/calls.h explains the roles. The kind is how the function is called:
 *
 *   PLAIN         it returns -1 and sets errno
 *   OPEN, OPENAT  the same, but the mode is a variadic argument
 *   SPAWN         it returns an errno
 *   OWN           its hook is written by hand
 *
 * libSystem's own functions, such as fopen and opendir, call the $NOCANCEL variants.
 */
FORM(OPEN, open, "open", CALL_OPEN, "pf", 0)
FORM(OPEN, open_nocancel, "open$NOCANCEL", CALL_OPEN, "pf", 0)
FORM(OPENAT, openat, "openat", CALL_OPEN, "dpf", 0)
FORM(OPENAT, openat_nocancel, "openat$NOCANCEL", CALL_OPEN, "dpf", 0)
FORM(PLAIN, mkdir, "mkdir", CALL_MKDIR, "p", 0)
FORM(PLAIN, mkdirat, "mkdirat", CALL_MKDIR, "dp", 0)
FORM(PLAIN, mkfifo, "mkfifo", CALL_MKNOD, "p", 0)
FORM(PLAIN, unlink, "unlink", CALL_UNLINK, "p", 0)
FORM(PLAIN, unlinkat, "unlinkat", CALL_UNLINK, "dp", 0)
FORM(PLAIN, rmdir, "rmdir", CALL_UNLINK, "p", 0)
FORM(PLAIN, rename, "rename", CALL_RENAME, "pq", 0)
FORM(PLAIN, renameat, "renameat", CALL_RENAME, "dpeq", 0)
FORM(PLAIN, renamex_np, "renamex_np", CALL_RENAME, "pq", 0)
FORM(PLAIN, renameatx_np, "renameatx_np", CALL_RENAME, "dpeq", 0)
FORM(PLAIN, link, "link", CALL_LINK, "pq", 0)
FORM(PLAIN, linkat, "linkat", CALL_LINK, "dpeq", 0)
FORM(PLAIN, symlink, "symlink", CALL_SYMLINK, "np", 0)
FORM(PLAIN, symlinkat, "symlinkat", CALL_SYMLINK, "ndp", 0)
FORM(PLAIN, truncate, "truncate", CALL_TRUNCATE, "p", 0)
FORM(PLAIN, chmod, "chmod", CALL_CHMOD, "p", 0)
FORM(PLAIN, fchmod, "fchmod", CALL_CHMOD, "o", 0)
FORM(PLAIN, fchmodat, "fchmodat", CALL_CHMOD, "dp-f", 0)
FORM(PLAIN, chown, "chown", CALL_CHOWN, "p", 0)
FORM(PLAIN, lchown, "lchown", CALL_CHOWN, "p", AT_SYMLINK_NOFOLLOW)
FORM(PLAIN, fchown, "fchown", CALL_CHOWN, "o", 0)
FORM(PLAIN, fchownat, "fchownat", CALL_CHOWN, "dp--f", 0)
FORM(PLAIN, utimes, "utimes", CALL_UTIMES, "p", 0)
FORM(PLAIN, futimes, "futimes", CALL_UTIMES, "o", 0)
FORM(PLAIN, utimensat, "utimensat", CALL_UTIMES, "dp-f", 0)
FORM(PLAIN, futimens, "futimens", CALL_UTIMES, "o", 0)
FORM(PLAIN, setxattr, "setxattr", CALL_SETXATTR, "pn", 0)
FORM(PLAIN, fsetxattr, "fsetxattr", CALL_SETXATTR, "on", 0)
FORM(PLAIN, removexattr, "removexattr", CALL_REMOVEXATTR, "pn", 0)
FORM(PLAIN, fremovexattr, "fremovexattr", CALL_REMOVEXATTR, "on", 0)
FORM(PLAIN, execve, "execve", CALL_EXEC, "p", 0)
FORM(SPAWN, posix_spawn, "posix_spawn", CALL_EXEC, "-p", 0)
FORM(PLAIN, connect, "connect", CALL_CONNECT, "sbl", 0)
FORM(PLAIN, connect_nocancel, "connect$NOCANCEL", CALL_CONNECT, "sbl", 0)
FORM(PLAIN, bind, "bind", CALL_BIND, "sbl", 0)
FORM(PLAIN, listen, "listen", CALL_LISTEN, "sx", 0)
FORM(OWN, getaddrinfo, "getaddrinfo", CALL_LOOKUP, "n", 0)
