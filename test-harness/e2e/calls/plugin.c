/* Loaded by dlopen, and brings in the subject. */
#include "subject.h"

int plugin_run(int number);

__attribute__((constructor)) static void start(void)
{
    twice(1);
}

int plugin_run(int number)
{
    return twice(number);
}
