/* The memory that a traced run's processes share with the broker, so that they can report an event
 * without waiting for it to be read. What they have published outlives them.
 *
 * It is divided into lanes. A writer holds one for a single record, so a writer that is stopped or
 * killed half way holds up nobody, and a signal handler just takes another. The broker merges the
 * lanes by their records' stamps. Any process can write anywhere here: the broker copies before it
 * reads, and keeps its own count of what it has taken.
 */
#ifndef POSTERN_RING_H
#define POSTERN_RING_H

#include <stdatomic.h>

#include "common/report.h"

enum {
    RING_LANES = 32,
    RING_LANE_SIZE = 1 << 18,
    RING_RECORD_MAX = 40960,
    RING_ALIGNMENT = 8,
};

enum ring_kind {
    RING_READ, /* a path follows, with its NUL */
    RING_EXEC, /* likewise, for a program that is not there */
    RING_CALL, /* then the result and the values, the function's name, and each string */
    RING_EXIT, /* `number` is the status that the process is about to exit with */
};

enum {
    RING_DIRECTORY = 1,
    RING_AS_ASKED = 2, /* the path is not a real one */
    RING_UNLINKED = 4,
};

struct ring_record {
    uint32_t size; /* of all of it, with padding */
    uint8_t kind;
    uint8_t flags;
    uint16_t count; /* a call's values */
    int32_t pid;
    int32_t number; /* an errno, or a call's thread */
    uint64_t began; /* these three are nanoseconds of CLOCK_MONOTONIC */
    uint64_t duration;
    uint64_t stamp; /* taken while the lane is held */
};

struct ring_value {
    uint16_t type;
    uint16_t cut;
    uint32_t size;
    uint64_t bits;
};

/* The counts are of bytes, and wrap. */
struct ring_lane {
    _Atomic int32_t holder; /* a pid, or 0 */
    _Atomic uint32_t written;
    _Atomic uint32_t taken;
} __attribute__((aligned(64)));

struct ring {
    bool reports_reads;       /* or else the broker is to see each */
    _Atomic uint32_t bell;    /* a futex: set when the broker should not wait for its next round */
    _Atomic uint32_t round;   /* a futex: counts the times that it has made room */
    _Atomic uint32_t dropped; /* records for which no lane came free */
    _Atomic uint32_t moves;   /* counts renames, and removals of directories */
    struct ring_lane lanes[RING_LANES];
    char settings[REPORT_SETTINGS_MAX];
    /* A record that starts near the end runs on past it, and so is never split. */
    char bytes[RING_LANES][RING_LANE_SIZE + RING_RECORD_MAX];
};

static inline uint32_t ring_padded(size_t size)
{
    return (uint32_t)(size + RING_ALIGNMENT - 1) / RING_ALIGNMENT * RING_ALIGNMENT;
}

#endif
