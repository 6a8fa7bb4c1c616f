#include "examples/mlp/report.h"

#include "examples/mlp/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define BAR_SECONDS 0.1

bool report_open(report_t *report, const options_t *options, const world_t *world,
                 size_t train_count, uint64_t last_step)
{
    const char *term = getenv("TERM");
    *report = (report_t){.speaks = world->rank == 0,
                         .train_count = train_count,
                         .last_step = last_step,
                         .terminal = isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0)};
    return !report->speaks || !options->metrics || metrics_open(&report->metrics, options, false);
}

bool report_inherit(report_t *report, const options_t *options)
{
    report->speaks = true;
    report->at_last_line = report->total;
    return !options->metrics || metrics_open(&report->metrics, options, true);
}

void report_close(report_t *report)
{
    report_hide_bar(report);
    metrics_close(&report->metrics);
}

static double rate(effort_t effort)
{
    return effort.seconds > 0 ? effort.samples / effort.seconds : 0;
}

static void draw_bar(report_t *report, const progress_t *progress)
{
    static const char full[] = "####################";
    enum { CELLS = sizeof full - 1 };
    double done = (double)progress->step / (double)report->last_step;
    double steps_left = (double)(report->last_step - progress->step);
    double left = ceil(steps_left * report->total.seconds / report->total.steps);

    char bar[160], hours[32] = "";
    if (left >= 3600)
        snprintf(hours, sizeof hours, "%.0f:", floor(left / 3600));
    snprintf(bar, sizeof bar,
             "%3.0f%% [%-*.*s] %" PRIu64 "/%" PRIu64 ", %.0f samples/s, %s%02.0f:%02.0f left",
             floor(100 * done), CELLS, (int)(CELLS * done), full, progress->step, report->last_step,
             rate(report->total), hours, fmod(floor(left / 60), 60), fmod(left, 60));
    /* A bar that wraps cannot be erased. */
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    printf(ERASE_LINE "%.*s", window.ws_col ? window.ws_col - 1 : 79, bar);
    fflush(stdout);
    report->bar_shown = true;
    report->bar_time = seconds_now();
}

void report_hide_bar(report_t *report)
{
    if (report->bar_shown) {
        fputs(ERASE_LINE, stdout);
        fflush(stdout);
    }
    report->bar_shown = false;
}

void report_step(report_t *report, const progress_t *progress, effort_t effort)
{
    report->total.steps += effort.steps;
    report->total.samples += effort.samples;
    report->total.seconds += effort.seconds;
    report->total.waited += effort.waited;
    if (report->speaks && report->terminal &&
        (!report->bar_shown || seconds_now() - report->bar_time > BAR_SECONDS))
        draw_bar(report, progress);
}

void report_say(report_t *report, const char *format, ...)
{
    if (!report->speaks)
        return;
    report_hide_bar(report);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static bool write_metrics(report_t *report, const progress_t *progress, double epoch,
                          double accuracy, effort_t effort)
{
    /* json_real(NAN) is NULL, for which "o*" leaves the key out. */
    json_t *record =
        json_pack("{sI sf sf so* sf sf sf}", "step", (json_int_t)progress->step, "epoch", epoch,
                  "loss", progress->loss, "accuracy", json_real(accuracy), "samples_per_s",
                  rate(effort), "train_s", effort.seconds, "comm_wait_s", effort.waited);
    char *line = json_dumps(record, JSON_REAL_PRECISION(9));
    bool ok = line ? metrics_append(&report->metrics, line) : fail("out of memory");
    free(line);
    json_decref(record);
    return ok;
}

static void print_accuracy(double accuracy)
{
    if (!isnan(accuracy))
        printf(" accuracy=%.4f", accuracy);
}

bool report_interval(report_t *report, const progress_t *progress, double accuracy)
{
    if (!report->speaks)
        return true;
    effort_t now = report->total, then = report->at_last_line;
    effort_t effort = {now.steps - then.steps, now.samples - then.samples,
                       now.seconds - then.seconds, now.waited - then.waited};
    report->at_last_line = now;
    double epoch =
        (double)progress->epoch + (double)progress->position / (double)report->train_count;

    report_hide_bar(report);
    printf("step=%" PRIu64 " epoch=%.2f loss=%.6g", progress->step, epoch, progress->loss);
    print_accuracy(accuracy);
    printf(" samples_per_s=%.0f\n", rate(effort));
    return !report->metrics.open || write_metrics(report, progress, epoch, accuracy, effort);
}

bool report_done(report_t *report, const progress_t *progress, double accuracy, uint64_t hash)
{
    if (!report->speaks)
        return true;
    printf("done steps=%" PRIu64 " loss=%.6g", progress->step, progress->loss);
    print_accuracy(accuracy);
    printf(" samples_per_s=%.1f weights=%016" PRIx64 "\n", rate(report->total), hash);
    return (fflush(stdout) == 0 && !ferror(stdout)) || fail("cannot write to standard output");
}
