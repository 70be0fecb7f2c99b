/* What cppcheck needs of <sys/queue.h> to parse a structure, since it reads no system header. */
#define LIST_ENTRY(type) struct type *
#define LIST_HEAD(name, type) struct type *
#define STAILQ_ENTRY(type) struct type *
#define STAILQ_HEAD(name, type) struct type *
