/* What the preload, the seccomp filter and the broker agree on below the wire format. */
#ifndef POSTERN_LINUX_ABI_H
#define POSTERN_LINUX_ABI_H

#include <sys/syscall.h>

/* Marks go in a system call's unused sixth argument. They are no secret: the filter honours one
 * only where Landlock would refuse a forger, or where the trap adds nothing but realism. */

/* "The broker said proceed." */
#define MARK_PROCEED 0x706f737465726e21L
/* "This read may have been answered in advance." A run that forwards reads answers EACCES. */
#define MARK_TRY 0x706f737465726e3fL
/* On the calls that make a Landlock ruleset: "this is postern, inside a run." */
#define MARK_RULESET 0x706f737465726e2bL
/* To the broker, on an execve or a socket: "the two arguments before this one are my name." */
#define MARK_NAMED 0x706f737465726e3aL

/* socket(AF_UNIX, SOCK_SEQPACKET, CHANNEL_PROTOCOL) traps, and the broker answers with one end of
 * a fresh channel. No name exists that an outsider could connect to. */
#define CHANNEL_PROTOCOL 0x70737472
/* The same, for a channel whose first message is a mailbox's descriptor. */
#define MAILBOX_PROTOCOL 0x70737474

/* socket(AF_UNIX, SOCK_SEQPACKET, GREETING_PROTOCOL, wants_ring, parent) tells a traced run's
 * broker of this process, and may ask for the ring. Any other run answers ENOSYS. */
#define GREETING_PROTOCOL 0x70737473

/* ioctl(-1, DENIALS_REQUEST) traps, and the broker answers with a file of the run's denials. */
#define DENIALS_REQUEST 0x70737444

/* socket(AF_UNIX, SOCK_SEQPACKET, NEST_PROTOCOL, query, argument, version) is how a postern inside
 * the run speaks to its broker. */
#define NEST_PROTOCOL 0x70737475

/* The bits of open's flags that say read or write. Some libcs count O_PATH into O_ACCMODE. */
#define ACCESS_MODE 3
/* opendir's, which tell a directory that is to be listed from one that names will start from. */
#define OPEN_TO_LIST (O_RDONLY | O_NONBLOCK | O_DIRECTORY | O_CLOEXEC)
/* The bits of a socket's type that are not flags. */
#define SOCKET_TYPE_MASK 0xf

/* As <linux/audit.h> names it. */
#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif
/* What stands for the number of a 32-bit system call, which means something else here. */
#define SYS_FOREIGN (-32)

/* Newer than the oldest supported headers; the same on every architecture. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

#endif
