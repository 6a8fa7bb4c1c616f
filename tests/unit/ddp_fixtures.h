/* Made-up steps, for the plugin's unit tests. */
#ifndef DDP_FIXTURES_H
#define DDP_FIXTURES_H

#include "spank/step/message.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#undef fail /* cmocka's; ours is a function */

#define TOKEN "0123456789abcdef0123456789abcdef"

#define assert_contains(text, part)                       \
    do {                                                  \
        if (!strstr(text, part))                          \
            print_error("no '%s' in '%s'\n", part, text); \
        assert_non_null(strstr(text, part));              \
    } while (0)

/* The first task's report for node "nINDEX", which has `tasks` ranks in a row. */
static inline struct report node_report(uint32_t index, uint32_t first_rank, uint32_t tasks,
                                        uint32_t world_size)
{
    struct report report = {.step = "7.0",
                            .release = "1.2.3",
                            .world_size = world_size,
                            .rank = first_rank,
                            .first_rank = first_rank,
                            .last_rank = first_rank + tasks - 1,
                            .tasks = tasks,
                            .speaks_for = tasks,
                            .cpus_per_task = 2,
                            .endpoint.interface = "eth0",
                            .port = first_rank ? 0 : 20000,
                            .port_low = 20000,
                            .port_high = 28999};
    text_append(report.node, sizeof report.node, "n%u", index);
    text_append(report.ranks, sizeof report.ranks, "%u-%u", first_rank, report.last_rank);
    text_append(report.endpoint.address, INET6_ADDRSTRLEN, "10.0.%u.%u", index / 256, index % 256);
    return report;
}

/* The same under --ddp=tensorflow, with the ranks dealt out to the nodes in turn. */
static inline struct report tensorflow_report(uint32_t index, uint32_t nodes, uint32_t tasks)
{
    struct report report = node_report(index, index, tasks, nodes * tasks);
    report.last_rank = index + (tasks - 1) * nodes;
    report.profiles = PROFILE_TENSORFLOW;
    report.task_port = 21000;
    for (uint32_t i = 0; i < tasks; i++)
        text_append(report.rank_list, sizeof report.rank_list, i ? ",%u" : "%u", index + i * nodes);
    return report;
}

#endif
