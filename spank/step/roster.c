#include "spank/step/roster.h"

#include "spank/base/hostlist.h"
#include "spank/step/advice.h"
#include "spank/step/explain.h"
#include "spank/step/places.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 8 };

/* A node is known by its lowest rank: two components of one job can share a name. */
struct task_entry {
    struct member *member;
    uint32_t tasks_heard;
    bool heard; /* from the task of this rank */
};

struct member {
    struct report report;
    uint32_t node_rank, gpu_rank;
};

struct roster {
    struct roster_config config;
    struct answer shared; /* the part of every answer that is the same */
    char nonce[9];
    struct endpoint server_endpoint;
    const struct report *last_node;
    bool names_share_subnet;
    char *node_list;
    struct task_entry *entries; /* by rank */
    uint32_t world_size, tasks_heard;
    struct fault fault;
    char node_places[PLACES_SIZE], task_places[PLACES_SIZE];
};

struct roster *roster_create(const struct roster_config *config, struct problem *problem)
{
    struct roster *roster = calloc(1, sizeof *roster);
    if (!roster) {
        fail(problem, "out of memory");
        return NULL;
    }
    roster->config = *config;
    if (text_random(roster->shared.secret, sizeof roster->shared.secret, problem) &&
        text_random(roster->nonce, sizeof roster->nonce, problem))
        return roster;
    free(roster);
    return NULL;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    for (uint32_t rank = 0; rank < roster->world_size; rank++)
        free(roster->entries[rank].member);
    free(roster->entries);
    free(roster->node_list);
    free(roster);
}

__attribute__((format(printf, 3, 0))) static void give_up(struct roster *roster, const char *nodes,
                                                          const char *format, va_list arguments)
{
    if (roster->shared.verdict != VERDICT_PENDING)
        return;
    char text[LINE_SIZE], first[NODE_NAME_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(roster->config.log, "ddp: error: %s\n", text);
    roster->shared.verdict = VERDICT_FAILED;
    /* Neither words such as "any node" nor a range such as n[1-4] name one. */
    text_trim(first, sizeof first, nodes, strcspn(nodes, ","));
    roster->fault = fault_at_start(strpbrk(first, " [") ? "" : first, text);
}

void roster_fail(struct roster *roster, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_up(roster, "", format, arguments);
    va_end(arguments);
}

void roster_blame(struct roster *roster, const char *nodes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_up(roster, nodes, format, arguments);
    va_end(arguments);
}

struct fault roster_take_fault(struct roster *roster)
{
    struct fault fault = roster->fault;
    roster->fault = (struct fault){0};
    return fault;
}

/* Numbers the nodes, lists them in that order, and returns how many tasks they have. */
static uint64_t order_nodes(struct roster *roster, const struct report **nodes)
{
    struct answer *shared = &roster->shared;
    uint64_t tasks = 0;
    for (uint32_t rank = 0; rank < roster->world_size; rank++) {
        struct member *member = roster->entries[rank].member;
        if (!member)
            continue;
        if (member->report.beside_server && *roster->server_endpoint.address)
            member->report.endpoint = roster->server_endpoint;
        member->node_rank = shared->nodes;
        member->gpu_rank = shared->gpus;
        nodes[shared->nodes++] = &member->report;
        shared->gpus += report_usable_gpus(&member->report);
        tasks += member->report.tasks;
    }
    return tasks;
}

static void agree(struct roster *roster, const struct report *const *nodes)
{
    struct answer *shared = &roster->shared, master;
    const struct roster_config *config = &roster->config;
    shared->verdict = VERDICT_AGREED;
    roster->last_node = nodes[shared->nodes - 1];
    roster->names_share_subnet = true;
    for (uint32_t i = 0; i < shared->nodes; i++)
        roster->names_share_subnet &= !strcmp(nodes[i]->own_name.subnet, nodes[0]->own_name.subnet);
    shared->port = nodes[0]->port;
    text_copy(shared->master_address, sizeof shared->master_address, nodes[0]->endpoint.address);
    text_append(shared->run_id, sizeof shared->run_id, "%s-%s", nodes[0]->step, roster->nonce);
    places_list_nodes(nodes, shared->nodes, roster->node_places);
    shared->node_places = roster->node_places;
    shared->task_places = roster->task_places;
    if (!*roster->node_places)
        fprintf(config->log,
                "ddp: notice: DDP_NODE_ADDRS is not set: %u such addresses pass the 128 KiB that "
                "the kernel allows a variable. Each node still has its DDP_NODE_ADDR\n",
                shared->nodes);
    roster_answer(roster, 0, &master);
    if (config->explain)
        explain(config->log, nodes, &master, config->implied);
    advice_warn(config->log, nodes, shared->nodes);
}

static void decide(struct roster *roster)
{
    struct problem problem;
    const struct report **nodes = calloc(roster->world_size, sizeof(const struct report *));
    if (!nodes)
        roster_fail(roster, "out of memory");
    else if (!roster->entries[0].member || order_nodes(roster, nodes) != roster->world_size)
        roster_fail(roster, "the nodes' ranks do not add up to %u", roster->world_size);
    else if (!advice_allows(nodes, roster->shared.nodes, &problem) ||
             !places_list_tasks(nodes, roster->shared.nodes, roster->task_places, &problem))
        roster_fail(roster, "%s", problem.text);
    else
        agree(roster, nodes);
    free(nodes);
}

static bool is_coherent(const struct roster *roster, const struct report *report)
{
    return (!roster->world_size || report->world_size == roster->world_size) &&
           report->first_rank <= report->rank && report->rank <= report->last_rank &&
           report->last_rank < report->world_size && report->tasks && report->speaks_for;
}

static bool note_report(struct roster *roster, const struct report *report)
{
    if (!roster->entries &&
        !(roster->entries = calloc(report->world_size, sizeof *roster->entries)))
        return false;
    roster->world_size = report->world_size;
    struct task_entry *own = &roster->entries[report->rank];
    if (own->heard)
        return true;
    if (report->rank == report->first_rank) {
        if (!(own->member = calloc(1, sizeof *own->member)))
            return false;
        own->member->report = *report;
    }
    own->heard = true;
    roster->entries[report->first_rank].tasks_heard += report->speaks_for;
    roster->tasks_heard += report->speaks_for;
    return true;
}

static void take_report(struct roster *roster, const struct report *report, const char *node_list)
{
    if (!roster->node_list && *node_list)
        roster->node_list = strdup(node_list);
    if (*report->problem.text)
        roster_blame(roster, report->node, "%s: %s", report->node, report->problem.text);
    else if (!is_coherent(roster, report))
        roster_fail(roster, "%s: rank %u of %u does not fit this step", report->node, report->rank,
                    report->world_size);
    else if (!note_report(roster, report))
        roster_fail(roster, "out of memory");
    else if (roster->tasks_heard >= roster->world_size)
        decide(roster);
}

static const struct member *member_at(const struct roster *roster, uint32_t first_rank)
{
    return first_rank < roster->world_size ? roster->entries[first_rank].member : NULL;
}

void roster_take(struct roster *roster, const struct request *request)
{
    if (request->kind == REQUEST_OTHER_VERSION)
        roster_blame(roster, request->report.node,
                     "%s speaks protocol version %u, but this host speaks %d. Install the same "
                     "release of slurm-ddp on both",
                     request->report.node, request->version, EXCHANGE_VERSION);
    else if (request->kind == REQUEST_REPORT && roster->shared.verdict == VERDICT_PENDING)
        take_report(roster, &request->report, request->node_list);
}

struct endpoint *roster_server_endpoint(struct roster *roster)
{
    return &roster->server_endpoint;
}

enum verdict roster_verdict(const struct roster *roster)
{
    return roster->shared.verdict;
}

void roster_answer(const struct roster *roster, uint32_t first_rank, struct answer *answer)
{
    const struct member *member = member_at(roster, first_rank);
    if (roster->shared.verdict == VERDICT_AGREED && member) {
        *answer = roster->shared;
        answer->node_rank = member->node_rank;
        answer->gpu_rank = member->gpu_rank;
        answer->endpoint = member->report.endpoint;
        const struct report *peer =
            first_rank ? &roster->entries[0].member->report : roster->last_node;
        if (roster->names_share_subnet)
            text_copy(answer->named_peer, sizeof answer->named_peer, peer->own_name.address);
    } else {
        bool pending = roster->shared.verdict == VERDICT_PENDING;
        *answer = (struct answer){.verdict = pending ? VERDICT_PENDING : VERDICT_FAILED};
    }
}

struct roll_call {
    const char **present;
    size_t count;
    uint32_t absent;
    char *names;
    size_t size;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void call_name(const char *name, void *context)
{
    struct roll_call *call = context;
    if (!bsearch(&name, call->present, call->count, sizeof name, compare_names) &&
        call->absent++ < NAMES_SHOWN)
        text_append(call->names, call->size, "%s%s", *call->names ? ", " : "", name);
}

void roster_absent(const struct roster *roster, char *names, size_t size)
{
    struct roll_call call = {.names = names, .size = size};
    *names = '\0';
    if (roster->node_list && (call.present = calloc(roster->world_size + 1, sizeof(char *)))) {
        for (uint32_t rank = 0; rank < roster->world_size; rank++) {
            const struct task_entry *at = &roster->entries[rank];
            if (at->member && at->tasks_heard >= at->member->report.tasks)
                call.present[call.count++] = at->member->report.node;
        }
        qsort(call.present, call.count, sizeof(char *), compare_names);
        hostlist_each(roster->node_list, call_name, &call);
        free(call.present);
    }
    if (call.absent > NAMES_SHOWN)
        text_append(names, size, " and %u more", call.absent - NAMES_SHOWN);
    if (!call.absent && roster->world_size)
        text_append(names, size, "%u of the tasks", roster->world_size - roster->tasks_heard);
}
