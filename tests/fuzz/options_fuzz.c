/* What a user types: option values, the command, and ddp-run's placeholders. */
#include "spank/base/ports.h"
#include "spank/run/placeholders.h"
#include "spank/step/options.h"
#include "spank/step/ruling.h"
#include "tests/fuzz/ddp_fuzz.h"

static void fuzz_lines(int count, char **lines)
{
    struct options options = {0};
    struct problem problem;
    char again[NETWORK_LIST_SIZE];
    setenv("RANK", "{RANK}", false);
    struct doings doings = {.is_stuck = true};
    struct launch_row rows[] = {{&doings, "n1", 1, 0}, {&doings, "n2", 1, 1}};
    launch_read(count, lines, NULL, &doings.launch);
    ruling_give(rows, COUNT_OF(rows), &problem);
    for (int i = 0; i < count; i++) {
        for (int id = 0; id < OPTION_COUNT; id++)
            options_set(&options, id, lines[i], &problem);
        launch_scan_script(lines[i]);
        char *replaced = placeholders_replace(lines[i], &problem);
        assert(!replaced || strcmp(replaced, lines[i]) == 0);
        free(replaced);
    }
    assert(!options.port || (options.port >= PORT_LOWEST && options.port <= PORT_LAST_BLOCK));
    if (*options.net)
        assert(network_parse(options.net, again, &problem) && strcmp(again, options.net) == 0);
}
