#include "spank/step/message.h"

#include "spank/base/ports.h"
#include "spank/base/record.h"
#include "spank/step/traits.h"

#include <stdio.h>
#include <string.h>

struct header {
    char token[TOKEN_SIZE];
    uint32_t version;
    char node[NODE_NAME_SIZE];
};

struct version {
    uint32_t number;
};

static const struct field version_fields[] = {{NUMBER(version, number, UINT32_MAX)}, {0}};

static const struct field lasting_ticket_fields[] = {
    {NUMBER(ticket, version, UINT32_MAX)},
    {NUMBER(ticket, port, PORT_HIGHEST)},
    {TEXT(ticket, token)},
    {0},
};

static const struct field ticket_fields[] = {
    {NUMBER(ticket, timeout, DURATION_LONGEST)},
    {NUMBER(ticket, options.profiles, PROFILE_ALL)},
    {NUMBER(ticket, options.port, PORT_LAST_BLOCK)},
    {TEXT(ticket, options.net)},
    {NUMBER(ticket, options.attempt, RESTARTS_MOST + 1)},
    {NUMBER(ticket, terms.port, PORT_HIGHEST)},
    {NUMBER(ticket, terms.watch, DURATION_LONGEST)},
    {NUMBER(ticket, terms.hang_limit, DURATION_LONGEST)},
    {FLAG(ticket, terms.fences)},
    {0},
};

static const struct field lasting_header_fields[] = {
    {TEXT(header, token)},
    {NUMBER(header, version, UINT32_MAX)},
    {TEXT(header, node)},
    {0},
};

static const struct field report_fields[] = {
    {TEXT(report, step)},
    {TEXT(report, release)},
    {NUMBER(report, world_size, RANKS_MOST)},
    {NUMBER(report, rank, RANKS_MOST)},
    {NUMBER(report, local_rank, RANKS_MOST)},
    {FLAG(report, is_greeting)},
    {NUMBER(report, speaks_for, RANKS_MOST)},
    {NUMBER(report, tasks, RANKS_MOST)},
    {NUMBER(report, first_rank, RANKS_MOST)},
    {NUMBER(report, last_rank, RANKS_MOST)},
    {TEXT(report, ranks)},
    {NUMBER(report, cpus_per_task, UINT32_MAX)},
    {NUMBER(report, memory, UINT32_MAX)},
    {NUMBER(report, gpus, GPUS_MOST)},
    {NUMBER(report, visible_gpus, GPUS_MOST)},
    {NUMBER(report, attempt, RESTARTS_MOST + 1)},
    {NUMBER(report, profiles, PROFILE_ALL)},
    {NUMBER(report, listed_gpus, GPUS_MOST)},
    {NUMBER(report, device, GPUS_MOST)},
    {FLAG(report, has_gpus_alone)},
    {NUMBER(report, traits, TRAIT_ALL)},
    {NUMBER(report, job_nodes, RANKS_MOST)},
    {NUMBER(report, kept, UINT32_MAX)},
    {TEXT(report, endpoint.address)},
    {TEXT(report, endpoint.interface)},
    {FLAG(report, beside_server)},
    {TEXT(report, own_name.address)},
    {TEXT(report, own_name.subnet)},
    {TEXT(report, net)},
    {FLAG(report, net_from_site)},
    {NUMBER(report, port, PORT_LAST_BLOCK)},
    {NUMBER(report, port_low, PORT_HIGHEST)},
    {NUMBER(report, port_high, PORT_HIGHEST)},
    {NUMBER(report, task_port, PORT_HIGHEST)},
    {TEXT(report, rank_list)},
    {TEXT(report, problem.text)},
    {0},
};

static const struct field answer_fields[] = {
    {NUMBER(answer, verdict, VERDICT_FAILED)},
    {TEXT(answer, master_address)},
    {NUMBER(answer, port, PORT_LAST_BLOCK)},
    {NUMBER(answer, nodes, RANKS_MOST)},
    {NUMBER(answer, node_rank, RANKS_MOST)},
    {NUMBER(answer, gpu_rank, UINT32_MAX)},
    {NUMBER(answer, gpus, UINT32_MAX)},
    {TEXT(answer, endpoint.address)},
    {TEXT(answer, endpoint.interface)},
    {TEXT(answer, named_peer)},
    {TEXT(answer, run_id)},
    {TEXT(answer, secret)},
    {0},
};

void ticket_write(const struct ticket *ticket, char *line)
{
    *line = '\0';
    record_write(lasting_ticket_fields, ticket, line, LINE_SIZE);
    record_write(ticket_fields, ticket, line, LINE_SIZE);
}

bool ticket_read(const char *line, struct ticket *ticket)
{
    *ticket = (struct ticket){0};
    if (!record_read(lasting_ticket_fields, ticket, &line) || ticket->port < PORT_LOWEST ||
        strspn(ticket->token, "0123456789abcdef") != TOKEN_SIZE - 1)
        return false;
    if (ticket->version != EXCHANGE_VERSION)
        return true;
    /* A user can forge a ticket, so its options are checked again. */
    struct options *options = &ticket->options;
    struct problem ignored;
    return record_read(ticket_fields, ticket, &line) &&
           (!options->port || options->port >= PORT_LOWEST) &&
           (!*options->net || network_parse(options->net, options->net, &ignored));
}

void report_write(const char *token, const struct report *report, char *line)
{
    struct header header = {.version = EXCHANGE_VERSION};
    text_copy(header.token, sizeof header.token, token);
    text_copy(header.node, sizeof header.node, report->node);
    *line = '\0';
    record_write(lasting_header_fields, &header, line, LINE_SIZE);
    record_write(report_fields, report, line, LINE_SIZE);
    record_write(launch_fields, &report->launch, line, LINE_SIZE);
}

bool request_has_token(const char *line, const char *token)
{
    volatile int difference = line[TOKEN_SIZE - 1] ^ '\t';
    for (size_t i = 0; i < TOKEN_SIZE - 1; i++)
        difference |= line[i] ^ token[i];
    return !difference;
}

void request_read(const char *line, const char *token, struct request *request)
{
    struct header header;
    *request = (struct request){.kind = REQUEST_JUNK};
    if (strnlen(line, TOKEN_SIZE) < TOKEN_SIZE || !request_has_token(line, token) ||
        !record_read(lasting_header_fields, &header, &line))
        return;
    request->version = header.version;
    text_copy(request->report.node, sizeof request->report.node, header.node);
    if (header.version != EXCHANGE_VERSION)
        request->kind = REQUEST_OTHER_VERSION;
    else if (record_read(report_fields, &request->report, &line) &&
             record_read(launch_fields, &request->report.launch, &line))
        request->kind = REQUEST_REPORT;
    request->node_list = line;
}

char *answer_write(const struct answer *answer)
{
    char line[LINE_SIZE] = "", *whole;
    record_write(version_fields, &(struct version){EXCHANGE_VERSION}, line, LINE_SIZE);
    record_write(answer_fields, answer, line, LINE_SIZE);
    record_write(fault_fields, &answer->fault, line, LINE_SIZE);
    return asprintf(&whole, "%s%s\t%s\n", line, answer->node_places ? answer->node_places : "",
                    answer->task_places ? answer->task_places : "") < 0
               ? NULL
               : whole;
}

/* NULL unless the list is whole, which its `end` shows. */
static const char *read_places(char **rest, const char *end)
{
    const char *list = strsep(rest, end);
    return *rest && strlen(list) < PLACES_SIZE ? list : NULL;
}

bool answer_read(char *line, struct answer *answer)
{
    const char *cursor = line;
    struct version version;
    *answer = (struct answer){.verdict = VERDICT_FAILED};
    if (!record_read(version_fields, &version, &cursor))
        return false;
    /* A server of another version has failed the step, and said why. */
    if (version.number != EXCHANGE_VERSION)
        return true;
    if (!record_read(answer_fields, answer, &cursor) ||
        !record_read(fault_fields, &answer->fault, &cursor))
        return false;
    char *rest = line + (cursor - line);
    return (answer->node_places = read_places(&rest, "\t")) &&
           (answer->task_places = read_places(&rest, "\n"));
}
