#include "spank/step/watch_orders.h"

#include "spank/base/clock.h"
#include "spank/base/ports.h"
#include "spank/base/record.h"

static const struct field contact_fields[] = {
    {NUMBER(retry_contact, port, PORT_HIGHEST)},
    {TEXT(retry_contact, token)},
    {0},
};

static const struct field orders_fields[] = {
    {TEXT(watch_orders, token)},
    {NUMBER(watch_orders, terms.port, PORT_HIGHEST)},
    {NUMBER(watch_orders, terms.watch, DURATION_LONGEST)},
    {NUMBER(watch_orders, terms.hang_limit, DURATION_LONGEST)},
    {FLAG(watch_orders, terms.fences)},
    {NUMBER(watch_orders, retry.port, PORT_HIGHEST)},
    {TEXT(watch_orders, retry.token)},
    {TEXT(watch_orders, srun_host)},
    {NUMBER(watch_orders, listener, INT32_MAX)},
    {NUMBER(watch_orders, lifeline, INT32_MAX)},
    {NUMBER(watch_orders, on_failure, ON_FAILURE_GO_ON)},
    {TEXT(watch_orders, hub_host)},
    {NUMBER(watch_orders, program, INT32_MAX)},
    {NUMBER(watch_orders, fault_pipe, INT32_MAX)},
    {NUMBER(watch_orders, task, RANKS_MOST)},
    {NUMBER(watch_orders, tasks, RANKS_MOST)},
    {TEXT(watch_orders, node)},
    {TEXT(watch_orders, step)},
    {FLAG(watch_orders, is_first_on_node)},
    {FLAG(watch_orders, is_deputy)},
    {0},
};

void watch_terms_fill(struct watch_terms *terms, const struct options *options,
                      const struct site *site, const struct retry_contact *retry)
{
    terms->watch = options->has_watch ? options->watch : site->watch;
    terms->hang_limit = options->hang_limit;
    terms->fences = retry->port;
}

void watch_orders_fill(struct watch_orders *orders, const struct ticket *ticket,
                       const char *hub_host, const struct report *task)
{
    *orders = (struct watch_orders){.terms = ticket->terms,
                                    .task = task->rank,
                                    .tasks = task->world_size,
                                    .is_first_on_node = task->local_rank == 0};
    text_copy(orders->token, sizeof orders->token, ticket->token);
    text_copy(orders->hub_host, sizeof orders->hub_host, hub_host);
    text_copy(orders->node, sizeof orders->node, task->node);
    text_copy(orders->step, sizeof orders->step, task->step);
}

void watch_orders_write(const struct watch_orders *orders, char *line)
{
    *line = '\0';
    record_write(orders_fields, orders, line, LINE_SIZE);
}

void retry_contact_write(const struct retry_contact *contact, char *line)
{
    *line = '\0';
    record_write(contact_fields, contact, line, LINE_SIZE);
}

bool watch_orders_read(const char *line, struct watch_orders *orders)
{
    *orders = (struct watch_orders){0};
    return line && record_read(orders_fields, orders, &line);
}

bool retry_contact_read(const char *line, struct retry_contact *contact)
{
    if (line && record_read(contact_fields, contact, &line))
        return contact->port;
    *contact = (struct retry_contact){0};
    return false;
}

uint32_t watch_orders_threshold(const struct watch_orders *orders)
{
    uint32_t watch = orders->terms.watch, limit = orders->terms.hang_limit;
    return (watch && (!limit || watch < limit) ? watch : limit) * SECOND;
}
