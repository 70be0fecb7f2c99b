/* What a decision is about. The names appear in events and in the summary. */
#ifndef POSTERN_POLICY_OP_H
#define POSTERN_POLICY_OP_H

enum op {
    OP_READ,
    OP_WRITE,
    OP_EXEC,
    OP_LOOKUP,
    OP_CONNECT,
    OP_LISTEN,
    OP_CALL, /* a system call that is refused whatever its target */
};

#endif
