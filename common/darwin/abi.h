/* What the preload and the broker agree on, on macOS.
 *
 * The channel is a stream socket in the run's TMPDIR. Each connection carries one request, which
 * ends where the caller shuts it for writing, and one reply.
 */
#ifndef POSTERN_DARWIN_ABI_H
#define POSTERN_DARWIN_ABI_H

#define CHANNEL_VARIABLE "POSTERN_CHANNEL"

/* There are no stable system call numbers, so a form goes by its place in the table. */
enum form {
#define FORM(kind, name, symbol, call, roles, flags) FORM_##name,
#include "common/darwin/forms.h"
#undef FORM
};

#endif
