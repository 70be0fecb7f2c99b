/* A library for `trace --call` to trace. */
#include <stdbool.h>
#include <stdint.h>

int twice(int number);
uint64_t integers(int8_t a, uint8_t b, short c, unsigned short d, int e, unsigned f, long g,
                  uint64_t h, bool i);
float halve(float number);
long double mixed(int a, double b, long double c, float d, const char *e);
double sum_of_ten(double a, double b, double c, double d, double e, double f, double g, double h,
                  double i, float j);
const char *same(const char *text);
char *capitalise(char *text);
/* Returns errno as it was, and sets it. */
int swap_errno(int value);
int factorial(int number);
void call_back(void (*function)(void));
