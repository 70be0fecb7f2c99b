#include <fcntl.h>

#include "common/calls.h"
#include "common/darwin/abi.h"

static const struct call_form forms[] = {
#define FORM(kind, name, symbol, call, roles, flags) {FORM_##name, symbol, roles, call, flags},
#include "common/darwin/forms.h"
#undef FORM
};

const struct call_form *call_form_of(long number)
{
    return number >= 0 && (size_t)number < sizeof forms / sizeof forms[0] ? &forms[number] : NULL;
}
