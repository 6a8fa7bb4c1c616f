#include "libcoll/tools/check/report.h"

#include <ctype.h>
#include <jansson.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FAILURE_LINES "FAILED  %-11s %s\n        cure:       %s\n"
#define LAST_LINE "ddp-check %s. It has not tested NCCL or any GPU.\n"

enum { DETAIL_BYTES = 2048 };

static bool speaking;
static json_t *checks, *ring; /* NULL without --json */
static char last_words[512];  /* ready beforehand, since a signal handler cannot format */
static volatile sig_atomic_t ended;

static json_t *check_json(const char *check, const char *cure, json_t *detail)
{
    return json_pack("{ss sb sO ss?}", "name", check, "ok", !cure, "detail", detail, "cure", cure);
}

/* Takes over both arrays. */
static json_t *report_json(bool ok, json_t *all_checks, json_t *links)
{
    return json_pack("{sb so so s[s]}", "ok", ok, "checks", all_checks, "links", links,
                     "not_tested", "NCCL");
}

static void prepare_last_words(bool json)
{
    static const char why[] = "the step was ended before rank 0 had finished";
    static const char cure[] = "see what the other ranks and srun wrote to standard error";
    if (!json) {
        snprintf(last_words, sizeof last_words, FAILURE_LINES LAST_LINE, "step", why, cure,
                 "FAILED");
        return;
    }
    json_t *detail = json_string(why);
    json_t *all =
        report_json(false, json_pack("[o]", check_json("step", cure, detail)), json_array());
    json_dumpb(all, last_words, sizeof last_words - 2, JSON_INDENT(2));
    text_append(last_words, sizeof last_words, "\n");
    json_decref(all);
    json_decref(detail);
}

static void terminate(int number)
{
    (void)number;
    if (!ended)
        (void)!write(STDOUT_FILENO, last_words, strlen(last_words));
    _exit(1);
}

void report_begin(bool speaks, bool json)
{
    speaking = speaks;
    checks = speaks && json ? json_array() : NULL;
    ring = checks ? json_array() : NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (speaks)
        prepare_last_words(json);
    signal(SIGTERM, terminate);
}

/* Variables and host names can hold any bytes; JSON and terminals cannot. */
static json_t *printable(const char *text)
{
    char clean[DETAIL_BYTES];
    text_copy(clean, sizeof clean, text);
    for (char *c = clean; *c; c++)
        *c = isprint((unsigned char)*c) ? *c : '?';
    return json_string(clean);
}

__attribute__((format(printf, 3, 0))) static void add(const char *check, const char *cure,
                                                      const char *format, va_list arguments)
{
    char text[DETAIL_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    json_t *detail = printable(text);
    if (checks)
        json_array_append_new(checks, check_json(check, cure, detail));
    else if (cure)
        fprintf(speaking ? stdout : stderr, FAILURE_LINES, check, json_string_value(detail), cure);
    else if (speaking)
        printf("ok      %-11s %s\n", check, json_string_value(detail));
    json_decref(detail);
}

void report_pass(const char *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(check, NULL, format, arguments);
    va_end(arguments);
}

bool report_failure(const char *check, const char *cure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(check, cure, format, arguments);
    va_end(arguments);
    return false;
}

void report_links(const link_t *links, int count)
{
    if (speaking && !checks)
        printf("\n%14s  %-28s %-20s %12s %14s\n", "ranks", "hosts", "transport", "latency",
               "bandwidth");
    for (int from = 0; speaking && from < count; from++) {
        int to = (from + 1) % count;
        const link_t *link = &links[from];
        double microseconds = link->latency * 1e6, megabytes = link->bandwidth / 1e6;
        if (checks) {
            json_array_append_new(
                ring, json_pack("{si si so so so sf sf sb}", "from", from, "to", to, "from_host",
                                printable(link->host), "to_host", printable(links[to].host),
                                "transport", printable(link->transport), "latency_us", microseconds,
                                "bandwidth_mb_per_s", megabytes, "slow", link->slow));
            continue;
        }
        char ranks[32], hosts[2 * sizeof link->host + 4];
        snprintf(ranks, sizeof ranks, "%d -> %d", from, to);
        snprintf(hosts, sizeof hosts, "%s -> %s", link->host, links[to].host);
        printf("%14s  %-28s %-20s %9.1f us %9.1f MB/s%s\n%s", ranks, hosts, link->transport,
               microseconds, megabytes, link->slow ? "  SLOW" : "", to == 0 ? "\n" : "");
    }
}

void report_end(bool ok)
{
    ended = true;
    if (checks) {
        json_t *all = report_json(ok, checks, ring);
        json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
        json_decref(all);
    } else if (speaking) {
        printf(LAST_LINE, ok ? "passed" : "FAILED");
    }
}
