#include "libcoll/base/typos.h"

#include "libcoll/base/error.h"
#include "libcoll/base/util.h"

#include <ctype.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_NAME = 64, MOST_SLIPS = 2 };

static const char *const known[] = {"COLL_TIMEOUT", "COLL_ALGO",  "COLL_REPRODUCIBLE",
                                    "COLL_NET",     "COLL_LOG",   "COLL_PORT",
                                    "COLL_WIREUP",  "COLL_SECRET"};

/* Levenshtein's distance, without regard to the case of `typed`. */
static size_t slips(const char *typed, size_t length, const char *name)
{
    size_t row[LONGEST_NAME + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (toupper((unsigned char)typed[i - 1]) != *name);
            diagonal = row[i];
            row[i] = min_size(replaced, min_size(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static void report(const char *entry)
{
    size_t length = min_size(strcspn(entry, "="), LONGEST_NAME), fewest = MOST_SLIPS + 1;
    const char *meant = NULL;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strlen(known[i]) == length && strncmp(entry, known[i], length) == 0)
            return;
        size_t count = slips(entry, length, known[i]);
        if (count < fewest) {
            fewest = count;
            meant = known[i];
        }
    }
    /* Never the value, which may be a secret. */
    if (meant)
        log_notice("%.*s is ignored; did you mean %s?", (int)length, entry, meant);
    else if (entry[0] == 'C' && strncmp(entry, "COLL_TEST_", strlen("COLL_TEST_")) != 0)
        log_notice("%.*s is ignored; `man libcoll` lists the settings", (int)length, entry);
}

void typos_report(void)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&done))
        return;
    for (char **entry = environ; entry && *entry; entry++)
        if (strncasecmp(*entry, "COLL_", strlen("COLL_")) == 0)
            report(*entry);
}
