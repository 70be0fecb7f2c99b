/* What the record's tests share: a scratch state directory, a made-up home, and one record. */
#ifndef POSTERN_TEST_RECORD_FIXTURE_H
#define POSTERN_TEST_RECORD_FIXTURE_H

#include "test-harness/unit/support.h"

#include "broker/record/record.h"

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
#define FIXTURE_HOME "/postern-test/home/ada"
#define FIXTURE_OUTSIDE "outside the writable roots"

struct fixture {
    char *root;
    char *state;
    char *copy_path; /* not used unless a test puts it in `options` */
    struct record_options options;
    struct record *record;
};

int fixture_setup(void **state);
int fixture_teardown(void **state);

/* Opens a record in place of the last one. */
void fixture_open(struct fixture *fixture);
/* Ends the run with status 2. Returns the summary. */
char *fixture_finish(struct fixture *fixture);
char *fixture_log_path(const struct fixture *fixture);

void fixture_allow(struct fixture *fixture, const char *target);
/* A write by cp outside the writable roots. */
void fixture_deny_write(struct fixture *fixture, const char *target);

char *fixture_read(const char *path);
void fixture_append(const char *path, const char *text);

/* Frees `owned`. */
void fixture_expect(char *owned, const char *expected);

#endif
