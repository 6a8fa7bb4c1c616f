#include "spank/step/retry_terms.h"

#include "spank/base/ports.h"
#include "spank/base/record.h"

#include <string.h>

static const struct field option_fields[] = {
    {NUMBER(options, attempt, RESTARTS_MOST + 1)},
    {FLAG(options, on)},
    {FLAG(options, explain)},
    {NUMBER(options, profiles, PROFILE_ALL)},
    {NUMBER(options, port, PORT_LAST_BLOCK)},
    {TEXT(options, net)},
    {FLAG(options, has_watch)},
    {NUMBER(options, watch, DURATION_LONGEST)},
    {NUMBER(options, hang_limit, DURATION_LONGEST)},
    {TEXT(options, events)},
    {0},
};

static const struct field greeting_fields[] = {
    {TEXT(retry_greeting, step)}, {TEXT(retry_greeting, node)}, {0}};

void retry_terms_write(const struct retry_contact *contact, const struct options *options,
                       char *line)
{
    retry_contact_write(contact, line);
    record_write(option_fields, options, line, RETRY_TERMS_SIZE);
}

void retry_terms_lend(const char *line, struct options *options)
{
    struct retry_contact contact;
    struct options lent = {0};
    char start[LINE_SIZE];
    if (!retry_contact_read(line, &contact))
        return;
    retry_contact_write(&contact, start);
    line += strlen(start);
    if (!record_read(option_fields, &lent, &line))
        return;
    options->attempt = lent.attempt;
    options->on |= lent.on;
    options->explain |= lent.explain;
    options->profiles = options->profiles ? options->profiles : lent.profiles;
    options->port = options->port ? options->port : lent.port;
    options->watch = options->has_watch ? options->watch : lent.watch;
    options->has_watch |= lent.has_watch;
    options->hang_limit = options->hang_limit ? options->hang_limit : lent.hang_limit;
    if (!*options->net)
        text_copy(options->net, sizeof options->net, lent.net);
    if (!*options->events)
        text_copy(options->events, sizeof options->events, lent.events);
}

void retry_greeting_write(const char *token, const struct retry_greeting *greeting, char *line)
{
    *line = '\0';
    text_append(line, LINE_SIZE, "%s\t", token);
    record_write(greeting_fields, greeting, line, LINE_SIZE);
}

bool retry_greeting_read(const char *line, const char *token, struct retry_greeting *greeting)
{
    if (strnlen(line, TOKEN_SIZE) < TOKEN_SIZE || !request_has_token(line, token))
        return false;
    line += TOKEN_SIZE;
    return record_read(greeting_fields, greeting, &line);
}
