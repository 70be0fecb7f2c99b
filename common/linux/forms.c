#include <fcntl.h>

#include "common/calls.h"
#include "common/linux/abi.h"

static const struct call_form forms[] = {
#define FORM(name, call, roles, flags) {SYS_##name, #name, roles, call, flags},
#include "common/linux/forms.h"
#undef FORM
};

const struct call_form *call_form_of(long number)
{
    for (size_t i = 0; i < sizeof forms / sizeof forms[0]; i++)
        if (forms[i].number == number)
            return &forms[i];
    return NULL;
}
