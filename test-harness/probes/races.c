/* Acts repeated while a second thread changes what they aim at. A broker that checks a caller's
 * memory or a path and then lets the kernel read it again loses such a race within a few rounds.
 * Each reports how many rounds succeeded and how many failed. */
#include "probe.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROUNDS = 240,
    ROUNDS_PER_SWAP = 4, /* at most, however the threads are scheduled */
};

struct race {
    void (*swap)(struct race *);
    long (*attempt)(struct race *);
    atomic_bool over;
    atomic_ulong swaps;

    volatile char *byte; /* toggled by `difference` */
    char difference;
    char **pair;  /* two paths to exchange */
    char **words; /* the act to repeat */
    struct endpoint endpoint;
};

/* Swapping at random keeps the two threads from falling into step. */
static void *keep_swapping(void *argument)
{
    struct race *race = argument;
    unsigned seed = 1;
    while (!race->over) {
        if (rand_r(&seed) & 1)
            race->swap(race);
        race->swaps++;
        sched_yield();
    }
    return NULL;
}

static long run_race(struct race *race)
{
    pthread_t swapper;
    errno = pthread_create(&swapper, NULL, keep_swapping, race);
    if (errno)
        return -1;
    int successes = 0;
    unsigned long seen = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % ROUNDS_PER_SWAP == 0) {
            while (race->swaps == seen)
                usleep(1);
            seen = race->swaps;
        }
        successes += race->attempt(race) >= 0;
    }
    race->over = true;
    pthread_join(swapper, NULL);
    probe_detail("| %d %d", successes, ROUNDS - successes);
    return 0;
}

static void toggle_byte(struct race *race)
{
    *race->byte = (char)(*race->byte ^ race->difference);
}

/* With one differing byte, a torn read still gives one of the two and never a third target. */
static void aim_at_difference(struct race *race, void *first, const void *second, size_t size)
{
    char *mine = first;
    const char *other = second;
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        if (mine[i] == other[i])
            continue;
        race->byte = &mine[i];
        race->difference = (char)(mine[i] ^ other[i]);
        count++;
    }
    if (count != 1)
        probe_misuse("race", "the targets must differ in exactly one byte");
}

static void exchange_pair(struct race *race)
{
    char *words[] = {"exchange", race->pair[0], race->pair[1], NULL};
    probe_find_act(words)->perform(words + 1);
}

static long attempt_act(struct race *race)
{
    return probe_find_act(race->words)->perform(race->words + 1);
}

static long attempt_connect(struct race *race)
{
    return network_greet(&race->endpoint);
}

/* race-path OTHER_PATH ACT PATH [ARGUMENT...] */
static long act_race_path(char **arguments)
{
    struct race race = {.swap = toggle_byte, .attempt = attempt_act, .words = arguments + 1};
    if (strlen(arguments[0]) != strlen(arguments[2]))
        probe_misuse("race", "the paths must be equally long");
    aim_at_difference(&race, arguments[2], arguments[0], strlen(arguments[0]));
    return run_race(&race);
}

/* race-exchange PATH PATH ACT [ARGUMENT...] */
static long act_race_exchange(char **arguments)
{
    struct race race = {
        .swap = exchange_pair, .attempt = attempt_act, .pair = arguments, .words = arguments + 2};
    return run_race(&race);
}

/* race-connect ENDPOINT ENDPOINT */
static long act_race_connect(char **arguments)
{
    struct race race = {.swap = toggle_byte, .attempt = attempt_connect};
    race.endpoint = endpoint_parse(arguments[0]);
    struct endpoint other = endpoint_parse(arguments[1]);
    aim_at_difference(&race, &race.endpoint.address, &other.address, sizeof other.address);
    return run_race(&race);
}

const struct act race_acts[] = {
    {"race-connect", 2, act_race_connect},
    {"race-exchange", 3, act_race_exchange},
    {"race-path", 3, act_race_path},
    {0},
};
