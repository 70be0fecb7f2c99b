#include "subject.h"

#include <errno.h>

int twice(int number)
{
    return 2 * number;
}

uint64_t integers(int8_t a, uint8_t b, short c, unsigned short d, int e, unsigned f, long g,
                  uint64_t h, bool i)
{
    return h - (uint64_t)(a + b + c + d + e + (long)f + g + i);
}

float halve(float number)
{
    return number / 2;
}

long double mixed(int a, double b, long double c, float d, const char *e)
{
    return a + b + c + d + e[0];
}

double sum_of_ten(double a, double b, double c, double d, double e, double f, double g, double h,
                  double i, float j)
{
    return a + b + c + d + e + f + g + h + i + j;
}

const char *same(const char *text)
{
    return text;
}

char *capitalise(char *text)
{
    text[0] ^= ' ';
    return text;
}

int swap_errno(int value)
{
    int before = errno;
    errno = value;
    return before;
}

int factorial(int number)
{
    static int (*const volatile again)(int) = factorial; /* a direct call would be made local */
    return number ? number * again(number - 1) : 1;
}

void call_back(void (*function)(void))
{
    function();
}
