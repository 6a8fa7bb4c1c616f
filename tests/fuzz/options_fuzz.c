/* What a user types: option values, the command, and ddp-run's placeholders. */
#include "spank/base/ports.h"
#include "spank/run/placeholders.h"
#include "spank/step/command.h"
#include "spank/step/options.h"
#include "tests/fuzz/ddp_fuzz.h"

static void fuzz_lines(int count, char **lines)
{
    struct options options = {0};
    struct problem problem;
    char again[NETWORK_NAME_SIZE];
    setenv("RANK", "{RANK}", false);
    command_classify(count, lines, 2);
    for (int i = 0; i < count; i++) {
        for (int id = 0; id < OPTION_COUNT; id++)
            options_set(&options, id, lines[i], &problem);
        char *replaced = placeholders_replace(lines[i], &problem);
        assert(!replaced || strcmp(replaced, lines[i]) == 0);
        free(replaced);
    }
    assert(!options.port || (options.port >= PORT_LOWEST && options.port <= PORT_LAST_BLOCK));
    if (*options.net)
        assert(network_parse(options.net, again, &problem) && strcmp(again, options.net) == 0);
}
