#include "spank/step/ruling.h"

#include <stdlib.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define EACH_ROW(step, row) \
    for (const struct launch_row *(row) = (step)->rows; (row) < (step)->end; (row)++)

struct step {
    struct launch_row *rows, *end;
    uint32_t tasks, nodes;
    bool all_launch; /* every task has a launcher whose rendezvous is known */
    bool all_stuck;
    struct problem *problem;
};

/* Rows that would meet each other. */
struct party {
    const struct launch_row *first, *end;
    uint32_t tasks;
};

static const struct launch *launch_of(const struct launch_row *row)
{
    return &row->doings->launch;
}

static const struct launcher *launcher_of(const struct launch_row *row)
{
    return &launchers[launch_of(row)->launcher];
}

static int compare_venues(const struct venue *a, const struct venue *b)
{
    return a->port == b->port ? strcmp(a->host, b->host) : ORDER(a->port, b->port);
}

static int compare_parties(const struct launch_row *one, const struct launch_row *other)
{
    const struct launch *a = launch_of(one), *b = launch_of(other);
    int order = ORDER(a->rendezvous, b->rendezvous);
    order = order ? order : compare_venues(&a->venue, &b->venue);
    order = order ? order : strcmp(a->id, b->id);
    return order || !venue_is_loopback(&a->venue) ? order : strcmp(one->node, other->node);
}

static int by_node(const void *one, const void *other)
{
    const struct launch_row *a = one, *b = other;
    int order = strcmp(a->node, b->node);
    return order ? order : ORDER(a->order, b->order);
}

static int by_party(const void *one, const void *other)
{
    const struct launch_row *a = one, *b = other;
    int order = compare_parties(a, b);
    if (!order && launch_of(a)->rendezvous == RENDEZVOUS_STATIC)
        order = ORDER(launch_of(a)->node_rank, launch_of(b)->node_rank);
    return order ? order : by_node(a, b);
}

static int by_first_worker(const void *one, const void *other)
{
    const struct launch_row *a = one, *b = other;
    int order = ORDER(!a->doings->workers, !b->doings->workers);
    order = order ? order : ORDER(a->doings->first_rank, b->doings->first_rank);
    return order ? order : ORDER(a->order, b->order);
}

static void sort(const struct step *step, int (*compare)(const void *, const void *))
{
    qsort(step->rows, (size_t)(step->end - step->rows), sizeof *step->rows, compare);
}

/* Moves to the next party, from one of zeros. Without a known port, each launcher is its own. */
static bool next_party(const struct step *step, struct party *party)
{
    const struct launch_row *first = party->end ? party->end : step->rows, *end = first;
    if (first == step->end)
        return false;
    uint32_t tasks = 0;
    do
        tasks += end++->tasks;
    while (end < step->end && launch_of(first)->venue.port && !compare_parties(first, end));
    *party = (struct party){first, end, launch_of(first)->venue.port ? tasks : 1};
    return true;
}

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

static bool refuse_crowd(const struct step *step, const struct launch_row *one)
{
    uint32_t tasks = 0;
    EACH_ROW(step, row)
    tasks += strcmp(row->node, one->node) == 0 ? row->tasks : 0;
    const char *name = launcher_of(one)->name;
    return fail(step->problem,
                "%s starts its own workers, but this step runs %u tasks on %s. Use "
                "--ntasks-per-node=1 --ntasks=%u, or drop %s and run the script with python",
                name, tasks, one->node, step->nodes, name);
}

static bool refuse_size(const struct step *step, const struct launch_row *row)
{
    const struct launcher *launcher = launcher_of(row);
    return fail(step->problem, "%s's %s=%u does not fit a step on %u node%s. %s", launcher->name,
                launcher->flags[SETTING_NODES], launch_of(row)->most, step->nodes,
                plural(step->nodes), launcher->for_nodes);
}

static bool has_known_rank(const struct launch_row *row)
{
    const struct launch *launch = launch_of(row);
    return launch->rendezvous == RENDEZVOUS_STATIC && launch->node_rank != LAUNCH_UNKNOWN;
}

/* The usual cause is --node_rank=$SLURM_NODEID, which the batch shell expands once for all. */
static bool refuse_twins(const struct step *step, const struct launch_row *one,
                         const struct launch_row *other)
{
    const struct launcher *launcher = launcher_of(one);
    if (strcmp(one->node, other->node) == 0)
        return refuse_crowd(step, one);
    return fail(step->problem, "%s has %s=%u on both %s and %s. %s", launcher->name,
                launcher->flags[SETTING_NODE_RANK], launch_of(one)->node_rank, one->node,
                other->node, launcher->for_node_rank);
}

/* A launcher with workers has got through its rendezvous, whatever we make of its flags. */
static bool party_can_form(const struct step *step, const struct party *party)
{
    for (const struct launch_row *row = party->first; row < party->end; row++)
        if (row->doings->workers || !launch_of(row)->rendezvous)
            return true;
    for (const struct launch_row *row = party->first; row < party->end; row++) {
        const struct launch *launch = launch_of(row);
        const struct launch_row *next = row + 1 < party->end ? row + 1 : NULL;
        bool has_neighbour = next && strcmp(row->node, next->node) == 0;
        bool has_twin =
            next && has_known_rank(row) && launch_of(next)->node_rank == launch->node_rank;
        bool overflows = launch->most && party->tasks > launch->most;
        if (launch->venue.port && row->tasks > 1 && (has_known_rank(row) || overflows))
            return refuse_crowd(step, row);
        if (has_neighbour && launch->rendezvous == RENDEZVOUS_DYNAMIC && overflows)
            return refuse_crowd(step, row);
        if (has_twin && (launch->most > 1 || has_neighbour))
            return refuse_twins(step, row, next);
        if (has_known_rank(row) && launch->most && launch->node_rank >= launch->most)
            return refuse_size(step, row);
        if (step->all_launch && row->doings->meets_on_our_port && launch->least > step->tasks)
            return refuse_size(step, row);
    }
    return true;
}

static bool refuse_loopback(const struct step *step, const struct launch_row *one,
                            const struct launch_row *other)
{
    const struct launch *launch = launch_of(other);
    const struct launcher *launcher = launcher_of(other);
    struct problem *problem = step->problem;
    if (launch_has_own(launch, SETTING_STANDALONE))
        fail(problem, "torchrun --standalone cannot span %u nodes. Delete --standalone",
             step->nodes);
    else if (launch->rendezvous == RENDEZVOUS_DYNAMIC && launcher->flags[SETTING_ENDPOINT] &&
             !launch_has_own(launch, SETTING_ENDPOINT))
        fail(problem, "torchrun --rdzv-backend=c10d without --rdzv-endpoint waits on each node "
                      "alone. Delete --rdzv-backend: no rendezvous flag is needed");
    else
        fail(problem, "%s on %s would look for %s on %s. %s", launcher->name, other->node,
             one->node, launch->venue.host, launcher->for_host);
    if (!launch_has_own(launch, SETTING_NODES))
        text_append(problem->text, sizeof problem->text,
                    ". For a separate run on each node, add --nnodes=1");
    return false;
}

static bool can_form(const struct step *step)
{
    const struct launch_row *lonely = NULL;
    for (struct party party = {0}; next_party(step, &party);) {
        const struct launch_row *row = party.first;
        if (!party_can_form(step, &party))
            return false;
        if (!step->all_stuck || !venue_is_loopback(&launch_of(row)->venue) ||
            party.tasks >= launch_of(row)->least)
            continue;
        if (lonely && strcmp(lonely->node, row->node) != 0)
            return refuse_loopback(step, lonely, row);
        lonely = row;
    }
    return true;
}

static void describe_meeting(const struct launch_row *row, struct problem *problem)
{
    const struct launch *launch = launch_of(row);
    text_append(problem->text, sizeof problem->text,
                strchr(launch->venue.host, ':') ? "[%s]:%u" : "%s:%u", launch->venue.host,
                launch->venue.port);
    if (*launch->id)
        text_append(problem->text, sizeof problem->text, " with --rdzv-id=%s", launch->id);
}

static enum ruling explain_wait(const struct step *step)
{
    struct problem *problem = step->problem;
    const struct launch_row *first = step->rows, *last = step->end - 1;
    const struct launcher *launcher = launcher_of(first);
    const struct launch *launch = launch_of(first);
    if (launch->least > step->tasks && !first->doings->workers &&
        (step->all_stuck || !first->doings->job_has_other_nodes)) {
        fail(problem,
             "%s's %s asks for %u nodes, and this step gives it %u. It waits for the rest to join "
             "from elsewhere. If none will: %s",
             launcher->name, launcher->flags[SETTING_NODES], launch->least, step->tasks,
             launcher->for_nodes);
        return RULING_TOO_FEW;
    }
    if (!step->all_stuck || !launch->venue.port)
        return RULING_NONE;
    struct party party = {0};
    next_party(step, &party);
    if (party.end < step->end) {
        if (party.tasks >= launch->least)
            return RULING_NONE;
        fail(problem, "%s on %s waits at ", launcher->name, first->node);
        describe_meeting(first, problem);
        text_append(problem->text, sizeof problem->text, ", but on %s at ", last->node);
        describe_meeting(last, problem);
        text_append(problem->text, sizeof problem->text, ". To meet, they need the same. %s",
                    strcmp(launch->id, launch_of(last)->id) != 0 ? "Delete --rdzv-id"
                                                                 : launcher->for_host);
        return RULING_APART;
    }
    EACH_ROW(step, row)
    {
        if (row->doings->is_connected || !*launch->venue.host)
            continue;
        bool is_endpoint = launch_has_own(launch, SETTING_ENDPOINT);
        fail(problem, "%s on %s gets no connection to ", launcher->name, row->node);
        describe_meeting(row, problem);
        text_append(problem->text, sizeof problem->text,
                    ": nothing listens there, or it is out of reach. %s must name a node that runs "
                    "%s. %s",
                    launcher->flags[is_endpoint ? SETTING_ENDPOINT : SETTING_HOST], launcher->name,
                    launcher->for_host);
        return RULING_UNREACHED;
    }
    return RULING_NONE;
}

static enum ruling explain_spares(const struct step *step)
{
    for (struct party party = {0}; next_party(step, &party);) {
        const struct launch *launch = launch_of(party.first);
        const struct launcher *launcher = launcher_of(party.first);
        if (launch->rendezvous == RENDEZVOUS_DYNAMIC && launch->most &&
            party.tasks > launch->most) {
            fail(step->problem,
                 "%s's %s admits %u of this step's %u tasks, and the others idle. %s",
                 launcher->name, launcher->flags[SETTING_NODES], launch->most, party.tasks,
                 launcher->for_nodes);
            return RULING_SPARE;
        }
    }
    return RULING_NONE;
}

static enum ruling judge_workers(const struct step *step)
{
    enum ruling ruling = RULING_NONE;
    sort(step, by_first_worker);
    for (const struct launch_row *row = step->rows + 1; row < step->end && !ruling; row++) {
        const struct doings *one = row[-1].doings, *other = row->doings;
        const struct launcher *launcher = launcher_of(row);
        /* While an elastic group forms anew, we may know one node's old ranks and another's new. */
        if (!other->workers || one->first_rank != other->first_rank ||
            (other->launch.rendezvous == RENDEZVOUS_DYNAMIC && !compare_parties(row - 1, row) &&
             !venue_is_loopback(&other->launch.venue)))
            continue;
        bool share_master = !compare_venues(&one->master, &other->master) &&
                            !venue_is_loopback(&other->master) && other->master.port;
        if (one->workers >= one->world_size && other->workers >= other->world_size) {
            fail(
                step->problem,
                "%s and %s each train a whole world of %u rank%s, and not one together. If that is "
                "not meant, see the %s",
                row[-1].node, row->node, other->world_size, plural(other->world_size),
                launcher->name ? "flags of " : "RANK and WORLD_SIZE that your scripts set");
            if (launcher->name)
                text_append(step->problem->text, sizeof step->problem->text, "%s: %s and %s",
                            launcher->name, launcher->flags[SETTING_NODES],
                            launcher->flags[SETTING_HOST]);
            ruling = RULING_TWINS;
        } else if (share_master && other->launch.rendezvous != RENDEZVOUS_DYNAMIC) {
            /* A script's RANK may be one that its program never reads. */
            fail(step->problem, "%s gives RANK=%u of %u to workers on both %s and %s. %s",
                 launcher->name ? launcher->name : "a script", other->first_rank, other->world_size,
                 row[-1].node, row->node,
                 launcher->name ? launcher->for_node_rank : "Leave RANK as --ddp has set it");
            ruling = launcher->name ? RULING_REFUSED : RULING_TWINS;
        }
    }
    return ruling;
}

enum ruling ruling_give(struct launch_row *rows, size_t count, struct problem *problem)
{
    struct step step = {rows, rows + count, 0, 0, true, true, problem};
    if (!count)
        return RULING_NONE;
    sort(&step, by_node);
    EACH_ROW(&step, row)
    {
        step.tasks += row->tasks;
        step.nodes += row == rows || strcmp(row->node, row[-1].node) != 0;
        step.all_launch &= launch_of(row)->rendezvous != RENDEZVOUS_UNKNOWN;
        step.all_stuck &= step.all_launch && row->doings->is_stuck;
    }
    sort(&step, by_party);
    if (!can_form(&step))
        return RULING_REFUSED;
    enum ruling ruling = step.all_launch ? explain_wait(&step) : RULING_NONE;
    ruling = ruling ? ruling : explain_spares(&step);
    return ruling ? ruling : judge_workers(&step);
}

bool ruling_survives(const struct launch_row *rows, size_t count, uint32_t tasks)
{
    for (const struct launch_row *row = rows; row < rows + count; row++) {
        const struct launch *launch = launch_of(row);
        uint32_t from_elsewhere = launch->most > tasks ? launch->most - tasks : 0;
        bool is_elastic = launch->rendezvous == RENDEZVOUS_DYNAMIC && launch->most &&
                          count + from_elsewhere >= launch->least;
        bool is_alone = launch->launcher && row->doings->workers
                            ? row->doings->workers >= row->doings->world_size
                            : launch->rendezvous && launch->most == 1;
        if (!is_elastic && !is_alone)
            return false;
    }
    return count > 0;
}
