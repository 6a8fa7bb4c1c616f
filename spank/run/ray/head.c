#include "spank/base/clock.h"
#include "spank/run/ray/node.h"
#include "spank/run/ray/roll.h"

#include <poll.h>
#include <stdlib.h>

/* After an early failure, for workers that are about to call. */
enum { LATECOMER_PATIENCE = 2 * SECOND };

static void serve(struct node *node, struct roll *roll)
{
    roll_serve(roll, node->family.fd);
    family_take_news(&node->family);
}

static int await_command(struct node *node, struct roll *roll)
{
    int code = NODE_GOES_ON;
    while (code == NODE_GOES_ON && node->family.child) {
        serve(node, roll);
        code = node_check_start(node);
    }
    return code;
}

static int start_head(struct node *node, struct roll *roll)
{
    struct problem problem;
    if (!node_ask_version(node, &problem))
        return node_fail(node, "%s", problem.text);
    int code = await_command(node, roll);
    if (code != NODE_GOES_ON)
        return code;
    if (!node_check_version(node, &problem) || !folder_create(&node->folder, &problem) ||
        !node_start_ray(node, &problem))
        return node_fail(node, "%s", problem.text);
    return await_command(node, roll);
}

static int await_workers(struct node *node, struct roll *roll)
{
    const struct setup *setup = node->setup;
    char line[LINE_SIZE] = WORD_START;
    text_append(line, sizeof line, "%s", node->folder.path);
    roll_announce(roll, line);
    int code = NODE_GOES_ON;
    while (code == NODE_GOES_ON && roll_turnout(roll).joined < setup->nodes - 1) {
        serve(node, roll);
        code = node_check_start(node);
        /* It has said why. The pause leaves it the blame. */
        if (code == NODE_GOES_ON && roll_turnout(roll).gone) {
            poll(NULL, 0, SECOND);
            code = EXIT_FAILURE;
        }
        if (code == NODE_GOES_ON && clock_now() >= setup->deadline + NODE_GRACE) {
            roll_absent(roll, line, sizeof line);
            code = node_fail(node,
                             "Ray is still without %s after %u s (--timeout). Check that every "
                             "task runs ddp-ray, and reaches %s port %u",
                             line, setup->timeout, setup->head, setup->port + PORT_ROLL);
        }
    }
    return code;
}

/* A worker that fails now is a task that fails, and srun's -K says what becomes of the step. */
static int run_driver(struct node *node, struct roll *roll)
{
    struct family *family = &node->family;
    struct problem problem;
    if (!family_start_driver(family, node->setup->driver, &problem))
        return node_fail(node, "%s", problem.text);
    while (family->child) {
        serve(node, roll);
        /* A driver that was asked to end has Slurm's time for it, with Ray or without. */
        if (family->child && *family->lost && !family->request) {
            int code = node_mourn(node);
            if (!family->request)
                return code;
        }
    }
    return family->status;
}

static void dismiss_workers(struct node *node, struct roll *roll, int code)
{
    roll_announce(roll, code ? WORD_FAILED : WORD_STOP);
    for (int64_t end = clock_now() + LATECOMER_PATIENCE;
         roll_turnout(roll).called < node->setup->nodes - 1 && clock_now() < end;)
        serve(node, roll);
}

int head_run(struct node *node)
{
    static struct roll *roll;
    struct problem problem;
    if (!(roll = roll_open(node->setup, &problem)))
        return node_fail(node, "%s", problem.text);
    int code = start_head(node, roll);
    if (code == NODE_GOES_ON)
        code = await_workers(node, roll);
    if (code == NODE_GOES_ON)
        code = run_driver(node, roll);
    dismiss_workers(node, roll, code);
    node_clear(node);
    return code;
}
