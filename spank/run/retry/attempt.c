#include "spank/run/retry/attempt.h"

#include "spank/base/clock.h"
#include "spank/base/ports.h"
#include "spank/exchange/channel.h"
#include "spank/run/retry/control.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CALLERS_MOST = 8, /* that have yet to show the token; the oldest gives way */
    /* Once all tasks in reach have ended, for srun to pass on their last output. */
    DRAIN_PATIENCE = SECOND,
    EXIT_PATIENCE = 15 * SECOND,
    OUTCOME_PATIENCE = 3 * SECOND, /* after srun's exit */
    /* By then a hub that has lost us has left, and its watchers have fenced. */
    HUB_LOST_AFTER = LOST_AFTER + 2,
};

struct run {
    struct attempt *attempt;
    struct retry_contact contact;
    int listener;
    struct channel hub, callers[CALLERS_MOST];
    uint32_t caller_count;
    pid_t srun;
    int64_t told_at, exited_at;
};

static void take_outcome(struct run *run, const struct outcome *outcome)
{
    struct attempt *attempt = run->attempt;
    attempt->outcome = *outcome;
    run->told_at = clock_now();
    attempt->failed_at = run->told_at - outcome->age;
    attempt->safe_at = run->told_at + outcome->unsafe_for;
}

/* Under ddp-run the hub is on rank 0's node, whose loss only we can tell. */
static void take_loss_of_hub(struct run *run)
{
    struct outcome outcome = {
        .cause = CAUSE_LOST_NODE, .exit_code = EXIT_LOST, .age = HUB_LOST_AFTER * SECOND};
    text_copy(outcome.node, sizeof outcome.node, run->attempt->hub.node);
    text_append(outcome.text, sizeof outcome.text, "%s is silent", outcome.node);
    /* A node that comes back says so early. */
    if (run->hub.error == ECONNRESET)
        outcome.unsafe_for = LOST_AFTER * SECOND;
    take_outcome(run, &outcome);
}

static void hear_hub(struct run *run)
{
    char line[LINE_SIZE];
    struct outcome outcome;
    while (channel_receive(&run->hub, line))
        if (outcome_read(line, run->contact.token, &outcome))
            take_outcome(run, &outcome);
    if (!run->hub.error)
        return;
    /* The kernel closes in good order for a hub that a cancel has killed. */
    if (!run->told_at && run->hub.error != EPIPE && *run->attempt->hub.node)
        take_loss_of_hub(run);
    else if (!run->told_at)
        take_outcome(run,
                     &(struct outcome){.cause = CAUSE_SIGNAL, .unsafe_for = LOST_AFTER * SECOND});
    channel_close(&run->hub);
}

/* A task that runs ddp-run twice has two hubs in turn. The last one counts. */
static void hear_caller(struct run *run, struct channel *caller)
{
    char line[LINE_SIZE];
    struct attempt *attempt = run->attempt;
    bool has_spoken = channel_receive(caller, line);
    if (has_spoken && retry_greeting_read(line, run->contact.token, &attempt->hub)) {
        channel_close(&run->hub);
        run->hub = *caller;
        *caller = (struct channel){.fd = -1};
        channel_limit_silence(&run->hub, HUB_LOST_AFTER);
        attempt->started_at = attempt->started_at ? attempt->started_at : clock_now();
        attempt->outcome = (struct outcome){0};
        run->told_at = 0;
    } else if (has_spoken || caller->error) {
        channel_close(caller);
    }
}

static void wait_and_serve(struct run *run)
{
    enum { CONTROL, LISTENER, HUB, CALLERS };
    struct pollfd fds[CALLERS + CALLERS_MOST] = {
        [LISTENER] = {.fd = run->listener, .events = POLLIN},
        [HUB] = {.fd = run->hub.fd, .events = POLLIN},
    };
    for (size_t i = 0; i < CALLERS_MOST; i++)
        fds[CALLERS + i] = (struct pollfd){.fd = run->callers[i].fd, .events = POLLIN};
    control_poll(fds, COUNT_OF(fds), run->told_at || run->exited_at ? SECOND / 10 : -1, run->srun);
    if (control_reap(&run->srun, &run->attempt->status))
        run->exited_at = clock_now();
    int fd = accept4(run->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        struct channel *caller = &run->callers[run->caller_count++ % CALLERS_MOST];
        channel_close(caller);
        channel_adopt(caller, fd);
    }
    for (size_t i = 0; i < CALLERS_MOST; i++)
        if (run->callers[i].fd >= 0)
            hear_caller(run, &run->callers[i]);
    if (run->hub.fd >= 0)
        hear_hub(run);
}

static bool is_over(const struct run *run)
{
    const struct outcome *outcome = &run->attempt->outcome;
    if (!run->srun)
        return run->told_at || run->hub.fd < 0 || clock_now() - run->exited_at >= OUTCOME_PATIENCE;
    /* srun would wait for a lost node until Slurm gives up on it, or for ever. */
    bool may_be_stuck = outcome->cause == CAUSE_SIGNAL ? *outcome->node || outcome->unsafe_for
                                                       : outcome->cause != CAUSE_NONE;
    return may_be_stuck && clock_now() - run->told_at >=
                               (outcome->cause == CAUSE_LOST_NODE ? DRAIN_PATIENCE : EXIT_PATIENCE);
}

static bool start_srun(struct run *run, char *const *words, const struct options *options,
                       struct problem *problem)
{
    char terms[RETRY_TERMS_SIZE], count[16] = "";
    if (!text_random(run->contact.token, sizeof run->contact.token, problem))
        return false;
    retry_terms_write(&run->contact, options, terms);
    text_append(count, sizeof count, "%u", options->attempt - 1);
    if (setenv(RETRY_VARIABLE, terms, true) != 0 || setenv("DDP_RESTART_COUNT", count, true) != 0)
        return fail(problem, "out of memory");
    return (run->srun = control_spawn(words, environ, false, problem));
}

bool attempt_run(struct attempt *attempt, char *const *words, const struct options *options,
                 uint32_t low, uint32_t high, struct problem *problem)
{
    struct run run = {.attempt = attempt, .hub.fd = -1};
    *attempt = (struct attempt){0};
    for (size_t i = 0; i < CALLERS_MOST; i++)
        run.callers[i].fd = -1;
    if ((run.listener = ports_listen(low, high, &run.contact.port, problem)) < 0)
        return false;
    bool started = start_srun(&run, words, options, problem);
    while (started && !is_over(&run))
        wait_and_serve(&run);
    /* The process that srun keeps for this case then cancels the step. */
    if ((attempt->lingers = run.srun)) {
        control_kill(&run.srun);
        attempt->status = attempt->outcome.exit_code ? attempt->outcome.exit_code : EXIT_LOST;
    }
    if (!run.told_at) {
        attempt->failed_at = clock_now();
        attempt->safe_at = attempt->failed_at + (attempt->started_at ? LOST_AFTER * SECOND : 0);
    }
    channel_close(&run.hub);
    for (size_t i = 0; i < CALLERS_MOST; i++)
        channel_close(&run.callers[i]);
    close(run.listener);
    return started;
}
