#include "broker/trace/parts.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

struct item *item_new(enum trace_kind kind, const struct identity *who)
{
    struct item *item = memory_new(sizeof *item);
    item->weight = sizeof *item;
    item->event = (struct trace_event){
        .kind = kind,
        .time = clock_ns(),
        .pid = who->pid,
        .program = item_keep(item, who->program),
        .target = "",
        .allowed = true,
    };
    return item;
}

const char *item_keep(struct item *item, const char *text)
{
    if (!text)
        return NULL;
    char *copy = memory_copy(text);
    strings_add(&item->texts, copy);
    item->weight += strlen(copy);
    return copy;
}

void item_free(struct item *item)
{
    strings_clear(&item->texts);
    strings_clear(&item->arguments);
    free(item);
}
