#include "broker/trace/parts.h"

#include <stdlib.h>

#include "common/path.h"

static struct process **find_slot(struct processes *table, pid_t pid)
{
    struct process **slot = &table->buckets[(unsigned)pid % PID_BUCKETS];
    while (*slot && (*slot)->identity.pid != pid)
        slot = &(*slot)->next;
    return slot;
}

struct process *processes_find(struct processes *table, pid_t pid)
{
    return *find_slot(table, pid);
}

struct process *processes_add(struct processes *table, const struct identity *identity)
{
    struct process *process = memory_new(sizeof *process);
    *process = (struct process){.identity = *identity, .fd = -1, .said_status = -1};
    processes_remove(table, identity->pid);
    *find_slot(table, identity->pid) = process;
    return process;
}

void processes_remove(struct processes *table, pid_t pid)
{
    struct process **slot = find_slot(table, pid);
    struct process *process = *slot;
    if (process)
        *slot = process->next;
    free(process);
}

void processes_name_after(struct process *process, const char *path)
{
    (void)snprintf(process->identity.program, sizeof process->identity.program, "%s",
                   path_last(path));
}
